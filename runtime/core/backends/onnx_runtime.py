"""The backend `onnxruntime`, which runs every op that it can in ONNX Runtime, on the CPU."""

from __future__ import annotations

import functools
import threading
import warnings
import weakref
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from ..eager.tensor import Tensor
from ..errors import MXNetError
from ..export.sizes import NeedsNumber
from ..ir.functional import Functional, Operand
from ..ir.graph import Graph, Node, Value, Variable
from ..ir.op import Op, defines
from ..onnx import files
from ..onnx.rules import RULES
from ..onnx.translator import Translator
from ..ops.fused_regions import Subgraph
from ..passes.partition import TypedGraph, Verdict, accept, reject
from ..support.memo import Bounded
from .host import on_host, stored

MAX_SIGNATURES = 8  # with sessions, for each region
MAX_HELD_BYTES = 2**31  # of weights that all sessions together have copied
PATIENCE = 8  # calls with the same weights, after they have changed, until they are copied again
_WEIGHT_SLOTS = frozenset({"weight", "bias", "gamma", "beta", "moving_mean", "moving_var", "parameters"})
_SUPPORTED = accept("supported", "ONNX Runtime can run it")

Signature = tuple[tuple[tuple[int | None, ...] | None, np.dtype | None], ...]  # each input's shape and dtype


class OnnxRuntime:
    """A partition backend whose regions are ONNX Runtime sessions."""

    name = "onnxruntime"
    maximal = True

    def __init__(self) -> None:
        files.package("onnx")
        files.package("onnxruntime")
        self._verdicts: dict[tuple[Op, Signature], Verdict] = {}

    def judge(self, node: Node, graph: TypedGraph, regions: Mapping[Node, Sequence[Node]]) -> Verdict:
        key = node.op, tuple([(graph.shape(value), graph.dtype(value)) for value in node.inputs])
        if (verdict := self._verdicts.get(key)) is None:
            verdict = self._verdicts[key] = _obstacle(node.op) or _tried(*key)
        return verdict

    def compile(self, region: TypedGraph) -> Op:
        return Subgraph(graphs=(region,), kernel=_Kernel(region))


def _obstacle(op: Op) -> Verdict | None:
    """What rules an op out, whatever its inputs."""
    if defines(type(op), "launch"):
        return reject("python-code", "`{op}` runs Python code", op=getattr(op, "op_type", None) or op.name)
    if RULES.why_no_rule(op):
        return reject("no-onnx-op", "ONNX has no counterpart of `{op}`", op=op.name)
    if op.is_random and (not op.reads_train_mode or getattr(op, "mode", "") == "always"):
        return reject("random", "`{op}` must draw from our own random stream", op=op.name)
    if op.is_open:
        return reject("open-shape", "the shape of `{op}` is left to inference", op=op.name)
    inner = (_obstacle(node.op) for body in op.subgraphs for node in body.nodes)
    return next(filter(None, inner), None)


def _tried(op: Op, signature: Signature) -> Verdict:
    """Translate the op alone, and see whether ONNX Runtime has kernels for the result."""
    dtypes = tuple(dtype for _, dtype in signature)
    if any(dtype is not None and dtype == np.float16 for dtype in dtypes):
        return reject("dtype", "{dtype}: ONNX Runtime would round it differently", dtype="float16")
    if any(shape is None or None in shape or dtype is None for shape, dtype in signature):
        return _SUPPORTED
    inputs = [Value(Node(Variable(), (), "input")) for _ in signature]
    b, problem = _translated(Graph(Node(op, inputs, op.name).outputs, inputs), signature, {})
    if problem:
        return reject("not-in-onnx", "`{op}`: {problem}", op=op.name, problem=problem)
    key = op.name, dtypes, tuple(step.kind for step in b.body.walk())
    if key not in _has_kernels:
        try:
            _has_kernels[key] = bool(files.session_for(files.serialized(b)))
        except files.OnnxRuntimeError:
            _has_kernels[key] = False
    if _has_kernels[key]:
        return _SUPPORTED
    found = [term.dtype for term in (*b.body.inputs, *b.body.outputs)]
    dtype = next((each for each in found if each != np.float32), found[0]).name
    return reject("dtype", "{dtype}: ONNX Runtime has no such kernel for `{op}`", dtype=dtype, op=op.name)


_has_kernels: dict[Hashable, bool] = {}


def _translated(graph: Graph, signature: Signature, held: Mapping[int, np.ndarray]) -> tuple[Translator, str]:
    """With the inputs in `held` as constants. The text says why not, if it failed."""
    b = Translator(RULES)
    for place, (value, (shape, dtype)) in enumerate(zip(graph.inputs, signature)):
        assert dtype is not None
        name = f"input{place}"
        b.bind({value: b.constant(held[place], name=name) if place in held else b.input(name, dtype, shape)})
    try:
        outputs = b.translate(graph.outputs)
    except NeedsNumber:
        return b, "it needs a fixed size, and one depends on values"
    for term in outputs:
        b.output(term)
    return b, next(iter(b.refused.values()), "")


class _Session:
    """A region for one signature. Weights that it holds are packed and folded by ONNX Runtime."""

    def __init__(self, region: Graph, signature: Signature, held: Mapping[int, np.ndarray]) -> None:
        b, problem = _translated(region, signature, held)
        if problem:
            raise files.OnnxRuntimeError(problem)
        self._run = files.session_for(files.serialized(b))
        self._fed = [place for place in range(len(signature)) if place not in held]
        self.held_bytes = sum(array.nbytes for array in held.values())
        _sessions.add(self)

    def __call__(self, tensors: Sequence[Tensor]) -> list[np.ndarray]:
        return self._run({f"input{place}": on_host(tensors[place]) for place in self._fed})


_sessions: weakref.WeakSet[_Session] = weakref.WeakSet()
_lock = threading.RLock()  # Threads may share a block. Running a session needs no lock.


class _Kernel:
    """Holds the weights while they rest, and feeds them in while they are being written."""

    def __init__(self, region: Graph) -> None:
        self._region = region
        self._sessions: Bounded[tuple[Signature, bool], _Session | None] = Bounded(MAX_SIGNATURES)
        self._stamp: list[tuple[object, int]] | None = None
        self._wait = 0

    @functools.cached_property
    def _weights(self) -> list[int]:
        nodes = self._region.nodes
        slots = {
            v for node in nodes for name, v in zip(node.input_names(), node.inputs) if name in _WEIGHT_SLOTS
        }
        return [
            place
            for place, value in enumerate(self._region.inputs)
            if value.node.is_variable and (value.node.binding is not None or value in slots)
        ]

    def __call__(self, F: Functional, *operands: Operand) -> list[Operand]:
        tensors = [each.handle for each in operands]
        with _lock:
            session = self._session(tensors)
        if session:
            try:
                arrays = session(tensors)
            except files.OnnxRuntimeError:
                pass  # Such as an index out of range, which our own op explains.
            else:
                return F.wrap([stored(array, tensors, is_new=True) for array in arrays])
        return F.all(self._region, *operands)

    def _holds(self, weights: Sequence[Tensor]) -> bool:
        stamp = [(tensor.data, tensor.version.count) for tensor in weights]
        pairs = zip(stamp, self._stamp or stamp)
        is_shared = any(tensor.version.is_lent for tensor in weights)  # Writes to those are not counted.
        if is_shared or not all(new[0] is old[0] and new[1] == old[1] for new, old in pairs):
            self._wait = PATIENCE + 1
            for key in [key for key in self._sessions if key[1]]:
                del self._sessions[key]
        self._stamp, self._wait = stamp, max(self._wait - 1, 0)
        return bool(weights) and not self._wait

    def _session(self, tensors: Sequence[Tensor]) -> _Session | None:
        signature = tuple([(tensor.shape, tensor.dtype) for tensor in tensors])
        weights = [tensors[place] for place in self._weights]
        holds = self._holds(weights)
        if holds and (signature, True) not in self._sessions:
            size = sum(tensor.data.nbytes for tensor in weights)
            holds = size + sum(session.held_bytes for session in _sessions) < MAX_HELD_BYTES
        if (key := (signature, holds)) not in self._sessions:
            held = {place: on_host(tensors[place]) for place in self._weights if holds}
            try:
                self._sessions.keep(key, _Session(self._region, signature, held))
            except (files.OnnxRuntimeError, MXNetError) as error:
                self._sessions.keep(key, None)
                name = self._region.nodes[-1].name
                warnings.warn(
                    f"our own kernels run the region of {name}, as ONNX Runtime cannot: {error}", stacklevel=2
                )
        return self._sessions[key] and self._sessions.used(key)
