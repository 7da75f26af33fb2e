"""Lower a graph to a `torch.nn.Module`."""

import operator
from functools import reduce

import torch
from torch import fx, nn

from ssdc.backends.protocol import ONEDNN_BLOCK, Stem
from ssdc.backends.walker import Lowering
from ssdc.ir import ops
from ssdc.ir.graph import Graph, Node, Weights


class FrozenStatistics(nn.BatchNorm2d):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return nn.functional.batch_norm(
            input, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
        )


class L2Norm(nn.Module):
    def __init__(self, op: ops.L2Norm, channels: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.full((1, channels, 1, 1), op.scale), requires_grad=not op.fixed)

    def forward(self, source: torch.Tensor) -> torch.Tensor:
        return self.scale * source * torch.rsqrt(source.float().square().sum(1, keepdim=True) + ops.L2Norm.eps)


class ChannelNorm(nn.LayerNorm):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return super().forward(input.movedim(1, -1)).movedim(-1, 1)


class Predictor(nn.Conv2d):
    """It stays in float32 under mixed precision, since bfloat16's three digits are too few to place a box."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.to(self.weight.dtype))


class NearestCells(nn.Module):
    rows: torch.Tensor
    columns: torch.Tensor

    def __init__(self, source: ops.Shape, result: ops.Shape) -> None:
        super().__init__()
        for name, before, after in zip(("rows", "columns"), source.size, result.size, strict=True):
            self.register_buffer(name, torch.tensor(ops.Resize.copied_cells(before, after)), persistent=False)

    def forward(self, source: torch.Tensor) -> torch.Tensor:
        return source.index_select(2, self.rows).index_select(3, self.columns)


class Scale(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))

    def forward(self, source: torch.Tensor) -> torch.Tensor:
        return source * self.weight[:, None, None]


class Positions(nn.Module):
    def __init__(self, op: ops.Positions, channels: int) -> None:
        super().__init__()
        self.size = op.size
        self.weight = nn.Parameter(torch.zeros(op.size[0] * op.size[1], channels))

    def forward(self, source: torch.Tensor) -> torch.Tensor:
        table = self.weight.view(1, *self.size, -1).movedim(-1, 1)
        return source + nn.functional.interpolate(table, source.shape[2:], mode="bicubic")


class Tokens(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.token, self.position = nn.Parameter(torch.zeros(channels)), nn.Parameter(torch.zeros(channels))

    def forward(self, source: torch.Tensor) -> torch.Tensor:
        token = (self.token + self.position).expand(len(source), 1, -1)
        return torch.cat([token, source.flatten(2).mT], 1)[:, None].movedim(-1, 1)


def attend(queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, heads: int) -> torch.Tensor:
    def split(source: torch.Tensor) -> torch.Tensor:
        """To image x head x cell x channel, which copies nothing where the channels come last in memory."""
        return source.flatten(2).mT.contiguous().unflatten(2, (heads, -1)).transpose(1, 2)

    attended = nn.functional.scaled_dot_product_attention(split(queries), split(keys), split(values))
    return attended.transpose(1, 2).reshape(len(queries), *queries.shape[2:], -1).movedim(-1, 1)


class ModuleWriter(Lowering[fx.Proxy]):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._program = fx.Graph()
        self._tracer = fx.proxy.GraphAppendingTracer(self._program)
        self._layers: dict[str, nn.Module] = {}
        self._owners: dict[str, tuple[nn.Module, str]] = {}

    def module(self, weights: Weights, stem: Stem | None = None) -> nn.Module:
        """It takes the image, or the outputs of the `stem`."""
        names = enumerate(stem.outputs if stem else ())
        given = {name: self._tracer.create_proxy("placeholder", f"input{index}", (), {}) for index, name in names}
        self._program.output(tuple(output.node for output in self.walk(given)))
        module = fx.GraphModule(self._layers, self._program, "SSD")
        with torch.no_grad():
            for name, tensor in self.tensors().items():
                tensor.copy_(torch.tensor(weights[name]))
        return module

    def tensors(self) -> dict[str, torch.Tensor]:
        """The module's parameters and statistics, under the graph's names."""
        return {name: getattr(*owner) for name, owner in self._owners.items()}

    def _call(self, node: Node, layer: nn.Module, source: fx.Proxy) -> fx.Proxy:
        name = node.name if node.name.isidentifier() and "_" in node.name.strip("_") else f"layer{len(self._layers)}"
        self._layers[name] = layer
        for parameter in self.graph.parameters_of(node).values():
            if parameter.kind is not ops.Kind.UNUSED:
                first_use = self._owners.setdefault(parameter.name, (layer, parameter.slot.torch_name))
                setattr(layer, parameter.slot.torch_name, getattr(*first_use))
        return self._tracer.create_proxy("call_module", name, (source,), {})

    def image(self, node: Node, op: ops.Image) -> fx.Proxy:
        return self._tracer.create_proxy("placeholder", node.name, (), {})

    def conv(self, node: Node, op: ops.Convolution, source: fx.Proxy) -> fx.Proxy:
        shape = self.graph.source_shape(node)
        filters, groups = op.filters_and_groups(shape)
        kind = Predictor if node.predicts else nn.Conv2d
        stride = op.stride
        if op.kernel == (1, 1) and max(stride) > 1 and not any(op.pad) and shape.channels // groups < ONEDNN_BLOCK:
            # oneDNN's weight gradient for such a layer writes past its buffer, so the cells are skipped beforehand.
            cells = (..., slice(None, None, stride[0]), slice(None, None, stride[1]))
            source, stride = self._tracer.create_proxy("call_function", operator.getitem, (source, cells), {}), (1, 1)
        layer = kind(shape.channels, filters, op.kernel, stride, op.pad, op.dilate, groups, op.bias)
        return self._call(node, layer, source)

    depthwise = conv

    def batchnorm(self, node: Node, op: ops.BatchNorm, source: fx.Proxy) -> fx.Proxy:
        kind = FrozenStatistics if op.use_global_stats else nn.BatchNorm2d
        layer = kind(node.shape.channels, op.eps, 1 - op.momentum)
        layer.weight.requires_grad_(not op.fix_gamma)
        return self._call(node, layer, source)

    def relu(self, node: Node, op: ops.Relu, source: fx.Proxy) -> fx.Proxy:
        before = self.graph[node.inputs[0]]
        sums = isinstance(before.op, ops.Add) and len(before.inputs) > 1
        fresh = sums or isinstance(before.op, ops.Convolution | ops.BatchNorm)
        inplace = fresh and self.graph.has_one_reader(before)
        return self._call(node, nn.Hardtanh(0, op.max, inplace) if op.max else nn.ReLU(inplace), source)

    def layernorm(self, node: Node, op: ops.LayerNorm, source: fx.Proxy) -> fx.Proxy:
        return self._call(node, ChannelNorm(node.shape.channels, op.eps), source)

    def scale(self, node: Node, op: ops.Scale, source: fx.Proxy) -> fx.Proxy:
        return self._call(node, Scale(node.shape.channels), source)

    def positions(self, node: Node, op: ops.Positions, source: fx.Proxy) -> fx.Proxy:
        return self._call(node, Positions(op, node.shape.channels), source)

    def tokens(self, node: Node, op: ops.Tokens, source: fx.Proxy) -> fx.Proxy:
        return self._call(node, Tokens(node.shape.channels), source)

    def cells(self, node: Node, op: ops.Cells, row: fx.Proxy, like: fx.Proxy) -> fx.Proxy:
        return row.narrow(3, 1, node.shape.size.area).reshape(-1, *node.shape)

    def attention(self, node: Node, op: ops.Attention, *sources: fx.Proxy) -> fx.Proxy:
        return self._tracer.create_proxy("call_function", attend, (*sources, op.heads), {})

    def sigmoid(self, node: Node, op: ops.Sigmoid, source: fx.Proxy) -> fx.Proxy:
        return self._call(node, nn.Sigmoid(), source)

    def silu(self, node: Node, op: ops.Silu, source: fx.Proxy) -> fx.Proxy:
        return self._call(node, nn.SiLU(), source)

    def hardsigmoid(self, node: Node, op: ops.HardSigmoid, source: fx.Proxy) -> fx.Proxy:
        return self._call(node, nn.Hardsigmoid(), source)

    def hardswish(self, node: Node, op: ops.HardSwish, source: fx.Proxy) -> fx.Proxy:
        return self._call(node, nn.Hardswish(), source)

    def gelu(self, node: Node, op: ops.Gelu, source: fx.Proxy) -> fx.Proxy:
        return self._call(node, nn.GELU(), source)

    def max_pool(self, node: Node, op: ops.Pool, source: fx.Proxy) -> fx.Proxy:
        layer = nn.AdaptiveMaxPool2d(1) if op.global_ else nn.MaxPool2d(op.kernel, op.stride, op.pad, ceil_mode=op.ceil)
        return self._call(node, layer, source)

    def avg_pool(self, node: Node, op: ops.Pool, source: fx.Proxy) -> fx.Proxy:
        layer = nn.AdaptiveAvgPool2d(1) if op.global_ else nn.AvgPool2d(op.kernel, op.stride, op.pad, ceil_mode=op.ceil)
        return self._call(node, layer, source)

    def add(self, node: Node, op: ops.Add, *sources: fx.Proxy) -> fx.Proxy:
        return reduce(operator.add, sources)

    def multiply(self, node: Node, op: ops.Multiply, *sources: fx.Proxy) -> fx.Proxy:
        return reduce(operator.mul, sources)

    def slice(self, node: Node, op: ops.Slice, source: fx.Proxy) -> fx.Proxy:
        return source.narrow(1, op.start, op.stop - op.start)

    def resize(self, node: Node, op: ops.Resize, source: fx.Proxy, *like: fx.Proxy) -> fx.Proxy:
        shape = self.graph.source_shape(node)
        if times := op.repeats(shape, node.shape):
            repeated = self._call(node, nn.Upsample(scale_factor=times), source)
            return repeated.narrow(2, 0, node.shape.height).narrow(3, 0, node.shape.width)
        return self._call(node, NearestCells(shape, node.shape), source)

    def depth_to_space(self, node: Node, op: ops.DepthToSpace, source: fx.Proxy) -> fx.Proxy:
        return self._call(node, nn.PixelShuffle(op.factor), source)

    def concat(self, node: Node, op: ops.Concat, *sources: fx.Proxy) -> fx.Proxy:
        return self._tracer.create_proxy("call_function", torch.cat, (list(sources), 1), {})

    def l2norm(self, node: Node, op: ops.L2Norm, source: fx.Proxy) -> fx.Proxy:
        return self._call(node, L2Norm(op, node.shape.channels), source)

    def rows(self, node: Node, op: ops.Rows, *maps: fx.Proxy) -> fx.Proxy:
        flat = (source.permute(0, 2, 3, 1).flatten(1) for source in maps)
        return self.concat(node, ops.Concat(), *flat).unflatten(1, (-1, op.width))

    def columns(self, node: Node, op: ops.Columns, table: fx.Proxy) -> fx.Proxy:
        return table.narrow(2, op.start, op.stop - op.start)
