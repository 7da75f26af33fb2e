"""The same network, spelt so that oneDNN trains it on its fastest CPU kernels."""

from ssdc.backends.mxnet.symbol import Symbol, SymbolWriter
from ssdc.ir import ops
from ssdc.ir.graph import Node

BLOCK = 16  # channels in oneDNN's widest memory layout


class OneDnnWriter(SymbolWriter):
    def conv(self, node: Node, op: ops.Convolution, source: Symbol) -> Symbol:
        """Pad a head with idle filters to whole blocks.

        Otherwise it gets a slower kernel, and its gradient a layout for which batch norm has only a far slower one.
        """
        filters = node.shape.channels
        if node.part != "head" or not (idle := -filters % BLOCK):
            return super().conv(node, op, source)
        padded = []
        for parameter in self.graph.parameters_of(node):
            own = self.variable(parameter.name, shape=parameter.shape)
            zeros = self.emit("_zeros", f"{parameter.name}_idle", shape=(idle, *parameter.shape[1:]))
            padded.append(self.concatenate(f"{parameter.name}_padded", [own, zeros], axis=0))
        wide = self.emit(
            "Convolution",
            f"{node.name}_padded",
            source,
            *padded,
            kernel=op.kernel,
            pad=op.pad,
            num_filter=filters + idle,
        )
        return self.emit("slice_axis", node.name, wide, axis=1, begin=0, end=filters)

    def relu(self, node: Node, op: ops.Relu, source: Symbol) -> Symbol:
        """Fuse it into a batch norm that nothing else reads, which saves two passes over the map."""
        norm = self.graph[node.inputs[0]]
        learns = isinstance(norm.op, ops.BatchNorm) and not norm.op.use_global_stats
        if not learns or op.max or norm.shape.channels % BLOCK or self.graph.dag.out_degree(norm.name) > 1:
            return super().relu(node, op, source)
        self._nodes[source.node]["op"] = "_contrib_BatchNormWithReLU"
        return source
