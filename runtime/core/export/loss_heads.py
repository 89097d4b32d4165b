"""Graph rewrites for loss heads such as `SoftmaxOutput`, which in inference read no label."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..ir.graph import Graph, Node, Value, Variable
from ..ir.op import lookup
from ..ops.loss_heads import SoftmaxOutput

PASSING_HEADS = ("LinearRegressionOutput", "MAERegressionOutput", "SVMOutput", "MakeLoss", "make_loss")
LOSS_HEADS = ("SoftmaxOutput", "LogisticRegressionOutput", *PASSING_HEADS)


def without_labels(graph: Graph) -> Graph:
    """Each head reads a stand-in whose shape it decides, so what only prepares a label drops out."""

    def change(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value] | None:
        if node.op.name not in LOSS_HEADS or len(inputs) == 1:
            return None
        return node.copy(inputs=[inputs[0], Value(Node(Variable(), (), f"{node.name} label"))]).outputs

    return Graph(graph.rewritten(change).outputs)


def without_losses(graph: Graph, is_known: Callable[[Value], bool]) -> Graph:
    """Without each `MakeLoss` output that needs a variable of its own, neither given nor a weight."""
    losses = [value for value in graph.outputs if value.node.op.name in ("MakeLoss", "make_loss")]
    others = Graph(value for value in graph.outputs if value not in losses)
    if not others.outputs:
        return graph
    needy = [
        x for x in losses if not all(each in others.inputs or is_known(each) for each in Graph([x]).inputs)
    ]
    return Graph(value for value in graph.outputs if value not in needy)


def with_true_derivatives(graph: Graph) -> Graph:
    """Each head as the ops that it computes, whose gradients are those of its prediction."""

    def change(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value] | None:
        def apply(name: str, *operands: Value, **attributes: int) -> Value:
            return Value(node.copy(lookup(name)(**attributes), operands))

        if (op := node.op).name == "IdentityAttachKLSparseReg":
            return [apply("_copy", inputs[0])]
        if op.name not in LOSS_HEADS:
            return None
        scores = inputs[0]
        if not isinstance(op, SoftmaxOutput):
            return [apply("_copy" if op.name in PASSING_HEADS else "sigmoid", scores)]
        if op.multi_output or op.preserve_shape:
            return [apply("softmax", scores, axis=1 if op.multi_output else -1)]
        return [apply("reshape_like", apply("softmax", apply("Flatten", scores)), scores)]

    return Graph(graph.rewritten(change).outputs)
