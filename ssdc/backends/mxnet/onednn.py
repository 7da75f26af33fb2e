"""The same network, spelt so that oneDNN trains it on its fastest CPU kernels and past its faults."""

from functools import cached_property

from ssdc.backends.mxnet.symbol import Symbol, SymbolWriter
from ssdc.backends.protocol import ONEDNN_BLOCK
from ssdc.ir import ops
from ssdc.ir.graph import Node

USUAL_WINDOWS = (((1, 1), (0, 0), (1, 1)), ((3, 3), (1, 1), (1, 1)))  # kernel, pad and dilation
SMALLEST_FUSED_MAP = 8


class OneDnnWriter(SymbolWriter):
    def conv(self, node: Node, op: ops.Convolution, source: Symbol) -> Symbol:
        """Pad a head with idle filters to whole blocks.

        Otherwise it gets a slower kernel, and its gradient a layout for which batch norm has only a far slower one.
        """
        filters, groups = op.filters_and_groups(self.graph.source_shape(node))
        idle = -filters % ONEDNN_BLOCK
        if node.part != "head" or groups > 1 or not idle:  # more filters would move the bounds of groups
            return super().conv(node, op, source)
        padded = []
        for word, parameter in self.graph.parameters_of(node).items():
            own = self.parameter(parameter, shape=parameter.shape)
            zeros = self.emit("_zeros", f"{node.name}_{word}_idle", shape=(idle, *parameter.shape[1:]))
            padded.append(self.concatenate(f"{node.name}_{word}_padded", [own, zeros], axis=0))
        attributes = self.describe_conv(node, op) | {"num_filter": filters + idle}
        wide = self.emit("Convolution", f"{node.name}_padded", source, *padded, **attributes)
        return self.emit("slice_axis", node.name, wide, axis=1, begin=0, end=filters)

    def relu(self, node: Node, op: ops.Relu, source: Symbol) -> Symbol:
        """Fuse it into a batch norm that nothing else reads, which saves two passes over the map."""
        norm = self.graph[node.inputs[0]]
        learns = isinstance(norm.op, ops.BatchNorm) and not norm.op.use_global_stats
        if not learns or op.max or not self.graph.has_one_reader(norm) or not self._has_one_layout(norm):
            return super().relu(node, op, source)
        self._nodes[source.node]["op"] = "_contrib_BatchNormWithReLU"
        return source

    def concat(self, node: Node, op: ops.Concat, *sources: Symbol) -> Symbol:
        """Join flat copies where the parts are not whole blocks, since oneDNN crashes on splitting their gradient."""
        if not any(self.graph[name].shape.channels % ONEDNN_BLOCK for name in node.inputs):
            return super().concat(node, op, *sources)
        flat = [self.emit("Flatten", f"{node.name}_part{index}", source) for index, source in enumerate(sources)]
        return self.emit(
            "Reshape", node.name, self.concatenate(f"{node.name}_flat", flat, axis=1), shape=(0, *node.shape)
        )

    def _has_one_layout(self, norm: Node) -> bool:
        """Whether the input is sure to be laid out in the gradient's blocks. If not, the fused gradient is wrong."""
        conv = self.graph[norm.inputs[0]]
        if not self._all_in_whole_blocks or not isinstance(conv.op, ops.Convolution) or conv.name in self.given:
            return False
        # Unusual convolutions fall back on a kernel that writes no blocks.
        usual = (conv.op.kernel, conv.op.pad, conv.op.dilate) in USUAL_WINDOWS and max(conv.op.stride) <= 2
        _, groups = conv.op.filters_and_groups(source := self.graph.source_shape(conv))
        one_to_one = groups == source.channels == conv.shape.channels
        return usual and (groups == 1 or one_to_one) and min(conv.shape.size) >= SMALLEST_FUSED_MAP

    @cached_property
    def _all_in_whole_blocks(self) -> bool:
        convolutions = (node for node in self.graph if isinstance(node.op, ops.Convolution) and not node.predicts)
        return not any(node.shape.channels % ONEDNN_BLOCK for node in convolutions if not node.key.startswith("input"))
