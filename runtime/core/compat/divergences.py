"""The one table of where we differ from MXNet. `policy.permits` consults it and records each use."""

from __future__ import annotations

from dataclasses import dataclass

from .dialect import versions

GLUON1 = versions("1.0", "2.0-dev")
GLUON2 = versions("2.0", "2.0")
EVERY = GLUON1 | GLUON2


@dataclass(frozen=True, slots=True)
class Divergence:
    """One way in which we differ from some MXNet versions.

    `title` and `fix` may name details of the use in braces.

    Strict rules switch off the mechanism of a `refusable` row. In the other rows we already do as MXNet
    does, and only say so.
    """

    code: str
    versions: frozenset[str]
    title: str
    mxnet: str
    ours: str
    fix: str
    severity: str = "note"
    refusable: bool = True


_ROWS = (
    Divergence(
        "symbol-met-ndarray",
        GLUON1,
        title="a block that defines forward() was passed Symbols",
        mxnet="hands the block the bare Symbol, which fails at its first array-only use",
        ours="hand it an array that stands for the same traced value",
        fix="define hybrid_forward(self, F, ...) and call operators through F",
    ),
    Divergence(
        "forward-not-traced",
        GLUON1,
        title="hybridize() has no effect on a top-level block that defines only forward()",
        mxnet="runs such a block eagerly",
        ours="do the same, and trace it for export",
        fix="define hybrid_forward, or pass --mxnet 2.0",
        refusable=False,
    ),
    Divergence(
        "hybrid-forward-removed",
        GLUON2,
        title="a block defines hybrid_forward()",
        mxnet="2.0 refuses to call such a block",
        ours="call it as 1.x does",
        fix="define forward(self, ...) with mx.np and mx.npx, or pass --mxnet 1.9",
    ),
    Divergence(
        "infer-shape-missing",
        GLUON2,
        title="a block leaves the shape of {param} open, and has no infer_shape()",
        mxnet="2.0 raises, as it infers no parameter's shape itself",
        ours="solve the shape from what forward does with it",
        fix="define infer_shape(self, x, *args) and set the shape there, or declare it whole",
    ),
    Divergence(
        "block-not-hybrid",
        GLUON1,
        title="{child} is a plain Block inside the HybridBlock {parent}",
        mxnet="refuses a plain Block as the child of a HybridBlock",
        ours="trace it with its parent",
        fix="derive {child} from HybridBlock, or make {parent} a Block (nn.Sequential for a container)",
    ),
    Divergence(
        "rnn-not-hybrid",
        versions("1.0", "1.2"),
        title="the {child} layer is a child of the HybridBlock {parent}",
        mxnet="up to 1.2 has recurrent layers that are plain Blocks, and refuses them as children",
        ours="treat them as hybrid blocks, and solve their input size backwards through reshape",
        fix="make {parent} a gluon.Block (nn.Sequential for a container), or use MXNet 1.3 or later",
    ),
    Divergence(
        "reshape-backwards",
        versions("1.0", "1.2"),
        title="a size is inferred backwards through reshape",
        mxnet="up to 1.2 infers nothing from the output of reshape",
        ours="solve the one unknown input axis from the element count",
        fix="declare the input's full shape",
    ),
    Divergence(
        "custom-op-backwards",
        EVERY,
        title="a size is inferred backwards through the custom operator {op_type}",
        mxnet="only asks infer_shape for outputs given inputs, so deferred initialization fails",
        ours="propose input sizes and check them with the operator's own infer_shape",
        fix="declare the parameter's full shape, for instance with in_channels or in_units",
    ),
    Divergence(
        "shape-in-trace",
        GLUON1,
        title="`.{attribute}` is read from a traced value",
        mxnet="has no such attribute on Symbol",
        ours="give this call's answer, and follow the inputs when they change",
        fix="use reshape codes (0, -1) and *_like operators such as F.zeros_like, or pass it to __init__",
    ),
    Divergence(
        "shape-frozen",
        GLUON2,
        title="`.{attribute}` is read from a traced value",
        mxnet="2.0 freezes the first call's answer into the graph",
        ours="follow the inputs when they change",
        fix="use npx.reshape codes and *_like operators",
    ),
    Divergence(
        "size-frozen-in-export",
        EVERY,
        title="the exported graph holds a size that was read from an input",
        mxnet="has no symbolic sizes in its graph format",
        ours="write the latest call's number, and make the file refuse inputs of another size",
        fix="use reshape codes (0, -1) and *_like operators",
        severity="warning",
        refusable=False,
    ),
    Divergence(
        "value-in-trace",
        EVERY,
        title="{use} needs a value, which does not exist while tracing",
        mxnet="raises in 1.x, and in 2.0 freezes the first call's value into the graph",
        ours="run this block and its ancestors eagerly; its children stay hybridized",
        fix="keep the decision in the graph with F.where or F.contrib.cond, or move it out of the block",
        severity="warning",
    ),
    Divergence(
        "outer-write-in-body",
        EVERY,
        title="a loop or branch writes to an array from outside it, which a graph cannot do",
        mxnet="refuses every write in place to a traced array",
        ours="run this block and its ancestors eagerly; its children stay hybridized",
        fix="carry the array as a state of the loop, or return its new value from the branch",
        severity="warning",
    ),
    Divergence(
        "shared-write",
        EVERY,
        title="a graph cannot follow {what}",
        mxnet="refuses every write in place to a traced array",
        ours="run this block and its ancestors eagerly; its children stay hybridized",
        fix="write to a copy(), or compute a new array in place of the write",
    ),
    Divergence(
        "array-method-in-trace",
        GLUON1,
        title="{use} is applied to a Symbol",
        mxnet="offers the method on NDArray only",
        ours="trace what it does to an array",
        fix="use an operator that returns a new value: F.slice_axis, F.concat, F.where, F.transpose",
    ),
    Divergence(
        "index-selects-output",
        EVERY,
        title="{index} on a Symbol selects an output, not a row",
        mxnet="gives the whole value once hybridized, and the row before",
        ours="give MXNet's answer, as trained models depend on it",
        fix="use F.slice_axis(x, axis=0, begin=0, end=1), and squeeze the axis away if need be",
        severity="warning",
        refusable=False,
    ),
    Divergence(
        "out-lost-in-trace",
        EVERY,
        title="out= writes nothing in a trace",
        mxnet="ignores out= on Symbols, so the target keeps its old value once hybridized",
        ours="give MXNet's answer, as trained models depend on it",
        fix="drop out= and use the value that the operator returns",
        severity="warning",
        refusable=False,
    ),
    Divergence(
        "stale-trace",
        EVERY,
        title="something that a trace read has changed since",
        mxnet="keeps the attributes, counters, modes, children and random draws that tracing saw",
        ours="give MXNet's answer, as trained models depend on it",
        fix="pass it as an input, or call hybridize() again after the change",
        severity="warning",
        refusable=False,
    ),
    Divergence(
        "hook-not-fired",
        EVERY,
        title="a hook belongs to a block inside a cached graph",
        mxnet="fires the hook only while tracing, and then with Symbols",
        ours="do the same",
        fix="return the value from the block, or hybridize the children instead of their parent",
        severity="warning",
        refusable=False,
    ),
    Divergence(
        "cell-forgets-steps",
        EVERY,
        title="{cell} is hybridized by itself, so it carries nothing from one step to the next",
        mxnet="draws new dropout masks at each step, and zones outputs out to zero",
        ours="give MXNet's answer, as trained models depend on it",
        fix="hybridize the block that unrolls the cell, or only the cell that it wraps",
        severity="warning",
        refusable=False,
    ),
    Divergence(
        "implicit-broadcast",
        GLUON1,
        title="an arithmetic operator broadcasts {left} with {right} in a trace",
        mxnet="broadcasts NDArrays but needs Symbols of equal shape",
        ours="broadcast both",
        fix="call F.{op}",
    ),
    Divergence(
        "array-in-trace",
        GLUON1,
        title="{use} mixes arrays and Symbols in a trace",
        mxnet="refuses NDArrays in mx.sym functions, and Symbols in mx.nd and mx.np functions",
        ours="trace the call, and keep arrays as constants of the graph",
        fix="call operators through F, and hold fixed arrays with self.params.get_constant",
    ),
    Divergence(
        "in-place-while-recording",
        EVERY,
        title="an array is changed in place inside autograd.record()",
        mxnet="refuses that for an array that takes part in the recording",
        ours="record it as a new array under the old name",
        fix="write h = h + y for h += y, and build arrays with concat or stack instead of assigning to them",
    ),
    Divergence(
        "plain-argument",
        GLUON1,
        title="a hybridized block is passed a plain {type}",
        mxnet="accepts only arrays and lists of them, by position",
        ours="trace once for each distinct value",
        fix="pass it to __init__, or as an array",
    ),
    Divergence(
        "mixed-flavours",
        EVERY,
        title="{use} mixes mx.np and mx.nd arrays",
        mxnet="refuses to mix the two",
        ours="compute, and return mx.np arrays",
        fix="call npx.set_np() first, or convert with as_np_ndarray() and as_nd_ndarray()",
    ),
    Divergence(
        "partition-loses-flavour",
        versions("1.0", "1.8"),
        title="a block with mx.np inputs is partitioned for {backend}",
        mxnet="up to 1.8 returns legacy NDArrays from the partitioned graph, which npx.set_np() then refuses",
        ours="keep the flavour of the outputs",
        fix="use MXNet 1.9, or rebuild the block: gluon.SymbolBlock(mx.sym.np._symbol.load_json("
        "net._cached_graph[1].tojson()), inputs, net.collect_params())",
    ),
    Divergence(
        "removed-name",
        EVERY,
        title="{name} no longer exists",
        mxnet="needs an old NumPy and Python, which had the name",
        ours="lend the name to the script",
        fix="use the name that replaced it",
        refusable=False,
    ),
    Divergence(
        "backend-alias",
        EVERY,
        title="the backend {backend} is served by our own fusion",
        mxnet="hands regions to oneDNN",
        ours="fuse convolution or dense with batch norm and activation on our own kernels",
        fix='pass backend="fuse"',
        refusable=False,
    ),
    Divergence(
        "statistics-follow-device",
        EVERY,
        title="a layer's moving statistics would end up otherwise on a CPU than on a GPU",
        mxnet="updates moving statistics in each train-mode backward pass through the layer on a CPU, "
        "and in each train-mode forward pass on a GPU",
        ours="do the same, by the context",
        fix="pass use_global_stats=True to keep them fixed on both; to move them on both, call backward() "
        "once after each forward pass",
        refusable=False,
    ),
    Divergence(
        "selu-gradient",
        EVERY,
        title="a model is trained through SELU",
        mxnet="has a wrong gradient for SELU below zero",
        ours="use the true gradient, so training curves differ",
        fix="expect other numbers than MXNet gave",
        refusable=False,
    ),
    Divergence(
        "sequence-length-on-cpu",
        EVERY,
        title="a recurrent layer is given sequence_length",
        mxnet="ignores sequence_length on the CPU, so padding leaks into the states",
        ours="honour it",
        fix="run each unpadded sequence by itself",
    ),
    Divergence(
        "storage-fallback",
        EVERY,
        title="{op} has no sparse form here, so a {stype} array of {shape} is made dense",
        mxnet="computes on a dense copy, and logs a storage type fallback",
        ours="do the same, at the cost of the dense array in time and memory",
        fix="use ops that have a sparse form, or call tostype('default') where a dense copy is meant",
        refusable=False,
    ),
)

DIVERGENCES = {row.code: row for row in _ROWS}
