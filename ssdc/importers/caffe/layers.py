"""Turn Caffe's layers into ours."""

import math
from collections.abc import Callable

import numpy as np

from ssdc.importers.caffe.caffemodel import Caffemodel
from ssdc.importers.caffe.prototxt import Blob
from ssdc.importers.caffe.schema import Message, choice, tidy
from ssdc.importers.foreign import Entry, Layer, WrongWeights, absorb, make_layer
from ssdc.ir import ops
from ssdc.ir.graph import Weights

CHANNEL_AXES = (1, -3)
NEGLIGIBLE_EPS = 1e-6
JOINING = ("Eltwise", "Concat", "Scale")


class Translator:
    def __init__(self, caffemodel: Caffemodel | None, is_deployed: bool) -> None:
        self._caffemodel, self._is_deployed = caffemodel, is_deployed
        self._methods: dict[str, Callable[..., Layer]] = {
            "Convolution": self._convolution,
            "DepthwiseConvolution": self._convolution,
            "ConvolutionDepthwise": self._convolution,
            "InnerProduct": self._inner_product,
            "BatchNorm": self._batch_norm,
            "Scale": self._scale,
            "Power": self._power,
            "Normalize": self._normalize,
            "Eltwise": self._eltwise,
            "Pooling": _pooling,
            "ReLU": _relu,
            "ReLU6": _relu,
            "Sigmoid": _sigmoid,
            "Concat": _concat,
            "Slice": _slice,
            "Split": _pass_on,
            "Dropout": _pass_on,
            "Flatten": _reshape,
            "Reshape": _reshape,
        }

    def translate(self, blob: Blob, inputs: list[Layer]) -> Layer:
        if blob.type not in self._methods:
            raise blob.refuse()
        if len(inputs) > 1 and blob.type not in JOINING:
            raise blob.refuse(f"{len(inputs)} bottoms")
        blob.check_fields()
        return self._methods[blob.type](blob, *inputs)

    def _take(self, blob: Blob, *words: str) -> Weights | None:
        return self._caffemodel.take(blob.name, list(words)) if self._caffemodel else None

    def _convolution(self, blob: Blob, source: Layer) -> Layer:
        param = blob.layer.convolution_param
        if param.axis not in CHANNEL_AXES:
            raise blob.refuse(f"axis: {param.axis}")
        implies_groups = blob.type == "ConvolutionDepthwise" and not param.HasField("group")
        fields = _window(param) | {
            "filters": param.num_output,
            "groups": source.shape.channels if implies_groups else param.group,
            "dilate": list(param.dilation) or 1,
            "bias": param.bias_term,
        }
        values = self._take(blob, "weight", "bias") if param.bias_term else self._take(blob, "weight")
        return make_layer(blob.name, ops.Conv, fields, [source], values)

    def _inner_product(self, blob: Blob, source: Layer) -> Layer:
        """As in a squeeze-excite block."""
        param = blob.layer.inner_product_param
        if source.shape.size.area > 1 or param.axis != 1:
            raise blob.refuse("an input of more than one cell")
        values = self._take(blob, "weight", "bias") if param.bias_term else self._take(blob, "weight")
        fields = {"filters": param.num_output, "kernel": 1, "bias": param.bias_term}
        return make_layer(blob.name, ops.Conv, fields, [source], values)

    def _batch_norm(self, blob: Blob, source: Layer) -> Layer:
        param = blob.layer.batch_norm_param
        if self._is_deployed and not param.use_global_stats:
            raise blob.refuse("use_global_stats: false")
        learnt = ("gamma", "beta") if param.scale_bias or param.HasField("scale_filler") else ()
        if values := self._take(blob, "moving_mean", "moving_var", "factor", *learnt):
            # Caffe stores decaying sums of the statistics, and the sum of their weights.
            if (factor := values.pop("factor")).size != 1:
                raise WrongWeights(f"`{blob.name}` has {factor.size:,} scale factors")
            share = 1 / factor.item() if factor.item() else 0
            statistics = {word: values[word] * share for word in ("moving_mean", "moving_var")}
            values = {"gamma": np.ones(1), "beta": np.zeros(1)} | values | statistics
        return make_layer(blob.name, ops.BatchNorm, {"eps": tidy(param.eps)}, [source], values)

    def _scale(self, blob: Blob, source: Layer, *gates: Layer) -> Layer:
        param = blob.layer.scale_param
        if gates:
            if param.bias_term or param.axis != 0 or len(gates) > 1:
                raise blob.refuse("a second bottom, and a bias or an axis other than 0")
            return make_layer(blob.name, ops.Multiply, {}, [source, *gates])
        if param.num_axes != 0 and (param.axis not in CHANNEL_AXES or param.num_axes != 1):
            raise blob.refuse("other axes than the channels")
        values = self._take(blob, "gamma", "beta") if param.bias_term else self._take(blob, "gamma")
        return _scale_and_shift(blob.name, source, values)

    def _power(self, blob: Blob, source: Layer) -> Layer:
        param = blob.layer.power_param
        if param.power != 1:
            raise blob.refuse(f"power: {tidy(param.power)}")
        return self._apply_constants(blob.name, source, param.scale, param.shift)

    def _apply_constants(self, name: str, source: Layer, scale: float, shift: float = 0) -> Layer:
        if (scale, shift) == (1, 0):
            return source
        values = {"gamma": np.array(scale), "beta": np.array(shift)}
        return _scale_and_shift(name, source, values if self._caffemodel else None)

    def _normalize(self, blob: Blob, source: Layer) -> Layer:
        param = blob.layer.norm_param
        if param.across_spatial and source.shape.size.area > 1:
            raise blob.refuse("across_spatial: true")
        if param.eps > NEGLIGIBLE_EPS:
            raise blob.refuse(f"eps: {tidy(param.eps)}")
        start = tidy(param.scale_filler.value) or 1
        return make_layer(blob.name, ops.L2Norm, {"scale": start}, [source], self._take(blob, "scale"))

    def _eltwise(self, blob: Blob, *sources: Layer) -> Layer:
        param = blob.layer.eltwise_param
        operation = choice(param, "operation")
        if operation == "MAX":
            raise blob.refuse("operation: MAX")
        if operation == "PROD":
            return make_layer(blob.name, ops.Multiply, {}, sources)
        coefficients = list(param.coeff) or [1] * len(sources)
        if len(coefficients) != len(sources):
            raise blob.refuse("more or fewer coefficients than bottoms")
        terms = [
            self._apply_constants(f"{source.name}_weighted", source, coefficient)
            for source, coefficient in zip(sources, coefficients, strict=True)
        ]
        return make_layer(blob.name, ops.Add, {}, terms)


def _scale_and_shift(name: str, source: Layer, values: Weights | None) -> Layer:
    """Part of the batch norm before it, or else one of its own whose fixed statistics change nothing."""
    if values:
        neutral = {"beta": np.zeros(1), "moving_mean": np.zeros(1), "moving_var": np.array(1 - ops.BatchNorm.eps)}
        values = neutral | values
    layer = make_layer(name, ops.BatchNorm, {"use_global_stats": True}, [source], values)
    return absorb(source, layer) if isinstance(source.op, ops.BatchNorm) else layer


def _pooling(blob: Blob, source: Layer) -> Layer:
    param = blob.layer.pooling_param
    if choice(param, "pool") == "STOCHASTIC":
        raise blob.refuse("pool: STOCHASTIC")
    kind = ops.MaxPool if choice(param, "pool") == "MAX" else ops.AvgPool
    if param.global_pooling:
        return make_layer(blob.name, kind, {"global": True}, [source])

    window = _window(param)
    rounds_up = param.ceil_mode and choice(param, "round_mode") == "CEIL"
    wanted_roundings: list[bool | None] = []  # whether each axis rounds up
    for axis, length in enumerate(source.shape.size):
        kernel, stride, pad = (window[key][axis] for key in ("kernel", "stride", "pad"))
        spare = length + 2 * pad - kernel
        if not rounds_up or stride < 1 or spare % stride == 0:
            wanted_roundings.append(None)  # either will do
        elif -stride < spare < 0:  # the only window is cut down to the map
            window["kernel"][axis] += spare
            wanted_roundings.append(None)
        else:  # Caffe drops a last window that would start in the padding
            wanted_roundings.append(not pad or math.ceil(spare / stride) * stride < length + pad)
    down, across = wanted_roundings
    if {down, across} != {True, False}:
        ceil = rounds_up and False not in wanted_roundings and max(window["stride"]) > 1
        return make_layer(blob.name, kind, window | {"ceil": ceil}, [source])

    # Our pools round both axes alike, so this one takes them in turn.
    neutral = {"kernel": 1, "stride": 1, "pad": 0}
    vertical = {key: [window[key][0], value] for key, value in neutral.items()}
    horizontal = {key: [value, window[key][1]] for key, value in neutral.items()}
    rows = make_layer(f"{blob.name}_rows", kind, vertical | {"ceil": down}, [source])
    return make_layer(blob.name, kind, horizontal | {"ceil": across}, [rows])


def _window(param: Message) -> Entry:
    """Each of these is one number, a number for each axis, or two fields."""

    def pair(listed: list[int], prefix: str, default: int) -> list[int]:
        both = (list(listed) or [default]) * 2
        names = (f"{prefix}_h", f"{prefix}_w")
        return [getattr(param, name) if param.HasField(name) else both[axis] for axis, name in enumerate(names)]

    return {
        "kernel": pair(param.kernel_size, "kernel", 0),
        "stride": pair(param.stride, "stride", 1),
        "pad": pair(param.pad, "pad", 0),
    }


def _relu(blob: Blob, source: Layer) -> Layer:
    if slope := blob.layer.relu_param.negative_slope:
        raise blob.refuse(f"negative_slope: {tidy(slope)}")
    return make_layer(blob.name, ops.Relu, {"max": 6} if blob.type == "ReLU6" else {}, [source])


def _sigmoid(blob: Blob, source: Layer) -> Layer:
    return make_layer(blob.name, ops.Sigmoid, {}, [source])


def _concat(blob: Blob, *sources: Layer) -> Layer:
    param = blob.layer.concat_param
    if param.axis not in CHANNEL_AXES or param.concat_dim != 1:
        raise blob.refuse("another axis than the channels")
    return make_layer(blob.name, ops.Concat, {}, sources)


def _slice(blob: Blob, source: Layer) -> Layer:
    param, channels, parts = blob.layer.slice_param, source.shape.channels, len(blob.layer.top)
    if param.axis not in CHANNEL_AXES or param.slice_dim != 1:
        raise blob.refuse("another axis than the channels")
    points = list(param.slice_point) or [part * channels // parts for part in range(1, parts)]
    if len(points) != parts - 1:
        raise blob.refuse(f"{len(points)} slice points for {parts} tops")
    start, stop = [0, *points, channels][blob.index : blob.index + 2]
    return make_layer(blob.layer.top[blob.index], ops.Slice, {"start": start, "stop": stop}, [source])


def _pass_on(blob: Blob, source: Layer) -> Layer:
    if not blob.layer.dropout_param.scale_train:
        raise blob.refuse("scale_train: false")
    return source


def _reshape(blob: Blob, source: Layer) -> Layer:
    """Squeeze-excite blocks drop and restore the axes of a single cell."""
    if source.shape.size.area > 1 or any(length > 1 for length in blob.layer.reshape_param.shape.dim[2:]):
        raise blob.refuse()
    return source
