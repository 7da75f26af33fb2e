"""The parts of Caffe's protobuf messages that an SSD needs.

A message is a table of its fields. A field is its default, a table, a tuple of choices with the default first, or a
list of one of those if it repeats.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Field = descriptor_pb2.FieldDescriptorProto
Message = Any  # the classes are made at run time
SCALARS = {
    bool: Field.TYPE_BOOL,
    int: Field.TYPE_INT64,
    float: Field.TYPE_FLOAT,
    str: Field.TYPE_STRING,
    bytes: Field.TYPE_BYTES,
}

UNREAD: dict[str, Any] = {}
SHAPE = {"dim": [0]}
RULE = {"phase": ("TRAIN", "TEST")}
ENGINE = {"engine": ("DEFAULT", "CAFFE", "CUDNN", "MKL2017", "MKLDNN", "DEPTHWISE")}
FILLERS = {"filler": UNREAD, "weight_filler": UNREAD, "scale_filler": UNREAD, "bias_filler": UNREAD}
WINDOW = {
    **{"kernel_size": [0], "kernel_h": 0, "kernel_w": 0},
    **{"stride": [0], "stride_h": 0, "stride_w": 0},
    **{"pad": [0], "pad_h": 0, "pad_w": 0},
}
BOXES = {
    "num_classes": 0,
    "share_location": True,
    "background_label_id": 0,
    "code_type": ("CORNER", "CENTER_SIZE", "CORNER_SIZE"),
}

# These decide what a layer computes, so they are complete, and any other field in them is refused.
COMPUTING: dict[str, dict[str, Any]] = {
    "convolution_param": {
        **WINDOW,
        **ENGINE,
        **FILLERS,
        "num_output": 0,
        "bias_term": True,
        "dilation": [0],
        "group": 1,
        "axis": 1,
        "force_nd_im2col": False,
        "cudnn_math_override": 0,
    },
    "inner_product_param": {**FILLERS, "num_output": 0, "bias_term": True, "axis": 1},
    "pooling_param": {
        **WINDOW,
        **ENGINE,
        "pool": ("MAX", "AVE", "STOCHASTIC"),
        "global_pooling": False,
        "round_mode": ("CEIL", "FLOOR"),
        "ceil_mode": True,
    },
    "batch_norm_param": {
        **ENGINE,
        **FILLERS,
        "eps": 1e-5,
        "use_global_stats": True,
        "moving_average_fraction": 0.999,
        "scale_bias": False,
    },
    "scale_param": {**FILLERS, "axis": 1, "num_axes": 1, "bias_term": False},
    "power_param": {"power": 1.0, "scale": 1.0, "shift": 0.0},
    "relu_param": {**ENGINE, "negative_slope": 0.0},
    "eltwise_param": {**ENGINE, "operation": ("SUM", "PROD", "MAX"), "coeff": [0.0], "stable_prod_grad": True},
    "concat_param": {**ENGINE, "axis": 1, "concat_dim": 1},
    "slice_param": {"axis": 1, "slice_dim": 1, "slice_point": [0]},
    "dropout_param": {**ENGINE, "dropout_ratio": 0.5, "scale_train": True},
    "norm_param": {"across_spatial": True, "channel_shared": True, "eps": 1e-10, "scale_filler": {"value": 1.0}},
    "permute_param": {"order": [0]},
    "reshape_param": {"shape": SHAPE, "axis": 0, "num_axes": -1},
    "softmax_param": {**ENGINE, "axis": 1},
    "prior_box_param": {
        **{"min_size": [0.0], "max_size": [0.0], "aspect_ratio": [0.0], "width": [0.0], "height": [0.0]},
        **{"img_size": 0, "img_h": 0, "img_w": 0},
        **{"step": 0.0, "step_h": 0.0, "step_w": 0.0},
        "flip": True,
        "clip": True,
        "variance": [0.0],
        "offset": 0.5,
    },
    "detection_output_param": {
        **BOXES,
        "variance_encoded_in_target": False,
        "nms_param": {"nms_threshold": 0.3, "top_k": -1, "eta": 1.0},
        "keep_top_k": -1,
        "confidence_threshold": 0.01,
        "clip": False,
        "normalized_bbox": True,
        **{"save_output_param": UNREAD, "save_file": "", "visualize": False, "visualize_threshold": 0.0},
    },
}
PROTOTXT = {
    "name": "",
    "input": [""],
    "input_dim": [0],
    "input_shape": [SHAPE],
    "layers": [UNREAD],
    "layer": [
        {
            **{"name": "", "type": "", "bottom": [""], "top": [""], "include": [RULE], "exclude": [RULE]},
            **COMPUTING,
            "input_param": {"shape": [SHAPE]},
            "transform_param": {
                **{"scale": 1.0, "mean_file": "", "mean_value": [0.0], "force_gray": False},
                **{"crop_size": 0, "crop_h": 0, "crop_w": 0},
                "resize_param": {
                    "resize_mode": ("WARP", "FIT_SMALL_SIZE", "FIT_LARGE_SIZE_AND_PAD"),
                    "height": 0,
                    "width": 0,
                },
            },
            "multibox_loss_param": {
                **BOXES,
                "encode_variance_in_target": False,
                "conf_loss_type": ("SOFTMAX", "LOGISTIC"),
            },
        }
    ],
}

# A binary file knows its fields by number. Packed numbers are declared as bytes, which NumPy reads at once.
BLOB = {
    **{"num=1": 0, "channels=2": 0, "height=3": 0, "width=4": 0},
    "shape=7": {"dim=1": [0]},
    "data=5": [b""],
    "double_data=8": [b""],
    "raw_data_type=10": 0,
    "raw_data=12": b"",
}
CAFFEMODEL = {
    "layer=100": [
        {
            "name=1": b"",
            "blobs=7": [BLOB],
            "transform_param=100": {"scale=1": 1.0, "mean_file=4": b"", "mean_value=5": [0.0]},
        }
    ]
}


def new_message(table: dict[str, Any]) -> Message:
    file = descriptor_pb2.FileDescriptorProto(name="caffe.proto")
    _declare(file.message_type.add(name="Net"), table)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Net"))()


def _declare(message: descriptor_pb2.DescriptorProto, table: dict[str, Any]) -> None:
    for position, (key, form) in enumerate(table.items(), 1):
        name, _, number = key.partition("=")
        field = message.field.add(name=name, number=int(number or position), label=Field.LABEL_OPTIONAL)
        if isinstance(form, list):
            field.label, form = Field.LABEL_REPEATED, form[0]
        if isinstance(form, dict):
            field.type, field.type_name = Field.TYPE_MESSAGE, name.title()
            _declare(message.nested_type.add(name=name.title()), form)
        elif isinstance(form, tuple):
            field.type, field.type_name = Field.TYPE_ENUM, name.title()
            choices = message.enum_type.add(name=name.title())
            for index, choice in enumerate(form):
                choices.value.add(name=choice, number=index)
        else:
            field.type = SCALARS[type(form)]
            if form:
                field.default_value = str(form).lower()


def choice(message: Message, name: str) -> str:
    """The name of an enum's value."""
    return message.DESCRIPTOR.fields_by_name[name].enum_type.values_by_number[getattr(message, name)].name


def tidy(number: float) -> float:
    """As it was typed, before it became a float32."""
    typed = float(f"{number:.7g}")
    return int(typed) if typed.is_integer() else typed
