"""The messages for the compiler's decisions: what happened, and what the user could change."""

from __future__ import annotations

from collections.abc import Mapping

from .. import events
from ..ir.graph import Graph, Node
from .slots import Unfit, is_inlined

BACKEND = "fuse"
_NOTHING = ""
_SEE_TABLE = "if it is slow, use the ops under 'What runs where' in docs/performance.md"

# Why a whole graph runs op by op.
GRAPHS = {
    "not-hot": (
        "it has not run long enough to repay compiling",
        "HYBRIDVIZ_KERNELS=tuned compiles it now",
    ),
    "new-shapes": ("these shapes have not come often enough to repay compiling", "pad or bucket the inputs"),
    "switched-off": ("HYBRIDVIZ_KERNELS is set to reference", "unset it"),
    "watched": ("each op is being watched", "use `hybridviz run`, with no --values, hooks or profiler"),
    "no-compiler": ("this machine has no compiler", "install llvmlite, on x86 with AVX2 or 64-bit ARM"),
    "several-devices": ("its inputs are on several devices", "move them to one"),
    "layer-dtype": ("a layer is {dtype}, which has no kernels here", "cast the model to float32"),
    "keeps-state": ("an op updates a state that kernels cannot reach", "hybridize the blocks around it"),
    "reads-a-value": ("an op, or its gradient, looks at a value", _SEE_TABLE),
    "empty": ("an array is empty, or its size is not known", "skip empty batches"),
    "too-large": ("it has too many ops, or an array of 2³¹ elements", "split the model or the batch"),
    "disowned": (
        "a NaN, an infinity or a huge value met Winograd's method, or a GPU refused a kernel",
        "scale or clean the data; on a GPU, see the gpu-fallback note",
    ),
    "failed": ("compiling it failed: {error}", _NOTHING),
}

# Why one op runs on the reference.
REFUSALS = {
    "runs-python": ("it runs Python code, so the graph is compiled around it", "use built-in ops"),
    "control-flow": ("Python drives it, and its body is compiled apart", "if it is slow, unroll it"),
    "dynamic-shape": ("the size of its result depends on values", "mask with `where` in place of selecting"),
    "sparse": ("it has a sparse input, result or gradient, so the graph is compiled around it", _NOTHING),
    "updates-inputs": ("it overwrites its inputs, or cannot be run", _NOTHING),
    "unsupported-dtype": (
        "it works on {dtype}, and kernels take only {dtypes}",
        "if it is slow, use float32",
    ),
    "draws": ("its random numbers are drawn as in eager code, so that a seed gives the same", _NOTHING),
    "no-kernel": ("there is no kernel for {op}{form}", _SEE_TABLE),
}

# Why an op launches nothing.
IDLE = {
    "view": ("it moves no data: kernels read through strides", _NOTHING),
    "no-work": ("it changes nothing", _NOTHING),
    "constant": ("it depends on weights and constants alone, and runs when they change", _NOTHING),
    "common-subexpression": ("it repeats `{first}`", _NOTHING),
    "dead-code": ("no result needs its value", _NOTHING),
}

# Why an op shares the kernel of another.
JOINED = {
    "starts-region": ("the ops that follow are applied as it stores its results", _NOTHING),
    "epilogue": ("it is applied as `{layer}` stores its results", _NOTHING),
    "elementwise": ("it is computed in one pass with `{last}`", _NOTHING),
}

# Why a kernel ends at an op.
ENDS = {
    "is-output": ("its result leaves the program", _NOTHING),
    "also-output": ("`{reader}` reads its result, which also leaves the program", "return less"),
    "kept-for-gradient": ("the backward pass reads its result", _NOTHING),
    "several-readers": ("`{reader}` and `{other}` read its result in different kernels", _NOTHING),
    "is-broadcast": ("`{reader}` broadcasts its result, so one loop would repeat its work", _NOTHING),
    "second-layer": ("`{reader}` already follows another layer, and a kernel holds one", _NOTHING),
    "chain-is-full": ("its chain of elementwise ops is as long as a kernel takes", _NOTHING),
    "read-as-array": ("`{reader}` needs its result in memory", _NOTHING),
    "behind-a-view": ("`{reader}` parts it from the elementwise op that follows", "swap those two"),
    "copies": ("strides cannot express its result, so it is copied", _NOTHING),
    "stores-itself": ("its kernel takes in nothing after it", _NOTHING),
}

WORDS = GRAPHS | REFUSALS | IDLE | JOINED | ENDS


def _worded(reason: str, details: Mapping[str, object]) -> dict[str, object]:
    text, advice = WORDS[reason]
    return {**details, "text": text.format_map(details), "advice": advice}


def decided(graph: int, node: Node, reason: str, **details: object) -> events.PartitionDecided:
    number = node.logged or node.id
    return events.PartitionDecided(
        graph, BACKEND, number, reason not in REFUSALS, reason, _worded(reason, details)
    )


def interpreted(graph: int, why: Unfit, training: bool, part: Graph) -> events.GraphInterpreted:
    words, cause = _worded(why.reason, why.details), why.node.logged if why.node else None
    return events.GraphInterpreted(graph, training, _numbers(part), why.reason, words, cause)


def _numbers(graph: Graph) -> list[int]:
    inner = [_numbers(x.op.subgraphs[0]) if is_inlined(x.op) else [x.logged or x.id] for x in graph.nodes]
    return [number for numbers in inner for number in numbers]
