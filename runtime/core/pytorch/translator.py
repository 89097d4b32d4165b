"""Translating a graph to one flat list of PyTorch statements, by applying each op's rule."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from ..errors import MXNetError
from ..export.operands import SizedFunctional
from ..export.output_types import Inference, Result
from ..export.refusals import Refusal
from ..export.rule_table import RuleTable
from ..export.sizes import Extent, NeedsNumber, rebased, varies, with_sizes
from ..ir.functional import Operand
from ..ir.graph import Graph, Node, Value
from ..ir.op import Op
from ..ir.size import Expression, Read, Size, map_sizes
from ..record import Site
from ..shapes.declarations import Declaration
from ..trace.tracer import Guard
from .code import DEVICE, Code, Default, Literal, Local, Part, infix, named, parts_of, torch
from .members import FunctionClass, Layer, Make, Weight
from .open_shapes import OpenShapes
from .outline import Call, Outline, Stored
from .statements import Form, Statement
from .tensors import Tensor, converted

MAX_WRITTEN_OUT = 16  # elements of a constant; a larger one is a buffer
FLOAT32 = np.dtype("float32")
Made = Code | Sequence[Code] | None  # what a rule returns; with None, its op is expanded


@dataclass(frozen=True)
class _Handle:
    """A tensor as compositions and inference see it."""

    tensor: Tensor
    shape: tuple[Extent, ...]
    dtype: np.dtype


class Translator:
    """Translates ops to PyTorch statements; rules get it as `b`.

    `results` are the current op's types in the example.

    `as_cell` is shown each result in a recovered block, and may put that of a recurrent cell in its place.
    """

    is_open = True  # It watches the Sizes that it hands out.

    def __init__(
        self,
        outline: Outline,
        shapes: OpenShapes,
        functions: dict[FunctionClass, str],
        rules: RuleTable[Made],
        as_cell: Callable[[Translator, Tensor], Tensor],
    ) -> None:
        self._rules, self._as_cell = rules, as_cell
        self.outline, self._shapes, self.functions = outline, shapes, functions
        self.statements: list[Statement] = []
        self.tensors: ChainMap[Value, Tensor] = ChainMap()
        self.parts: dict[Value, Part] = {}  # those inside loops and branches too
        self.results: list[Result] = []
        self.call: Call = outline.root
        self.node: Node | None = None
        self.calls: dict[Call, None] = {}  # those that were met
        self._stored: ChainMap[Value, Stored] = ChainMap(dict(outline.stored))
        self._updates = dict(outline.updates)
        self._layers: dict[Hashable, Layer] = {}
        self._checks: dict[Hashable, Statement] = {}
        self._inference = Inference()
        self.F = SizedFunctional(self._applied_to_handles, self._inference.results)

    # What rules use

    @property
    def result(self) -> Result:
        return self.results[0]

    @property
    def takes_layers(self) -> bool:
        """A block's own weights keep their names, so only built-in and recovered ones go into layers."""
        return self.call.owner.kind in ("layer", "recovered")

    def let(self, code: Code, name: str = "") -> Code:
        """A variable, for a value that is used more than once."""
        if len(parts := parts_of(code)) == 1 and not isinstance(parts[0], str):
            return code
        return Code(*self.emit("assign", code, Local(name, is_tensor=False)).targets)

    def unpack(self, code: Code, count: int) -> list[Code]:
        return list(map(Code, self.emit("unpack", code, *(Local() for _ in range(count))).targets))

    def listed(self, items: Sequence[Code]) -> Code:
        """A list that a loop may come to fill."""
        statement = self.emit("list", Code(), Local(is_tensor=False))
        statement.items = list(map(parts_of, items))
        return Code(*statement.targets)

    def cast(self, code: Code, natural: DTypeLike) -> Code:
        """`code`, to which PyTorch gives the dtype `natural`, in that of the result."""
        return code if self.result.dtype == natural else converted(code, self.result.dtype)

    def placed(self, dtype: DTypeLike | None = None) -> dict[str, object]:
        """The keywords of a function that makes a tensor: by default, the result."""
        return {"dtype": Default(np.dtype(dtype or self.result.dtype), FLOAT32), "device": DEVICE}

    def stateless(self, make: Make, code: Code) -> Code:
        """`code`, which the layer `make` also computes from the one tensor that it reads."""
        statement = self.emit("assign", code, Local())
        if not any(
            isinstance(each.value, tuple) and any(map(varies, each.value)) or varies(each.value)
            for each in make.arguments
        ):
            statement.module = self.layer(make)
        return Code(*statement.targets)

    def layer(self, make: Make, **weights: Weight | np.ndarray) -> Layer:
        owner, node = self.call.owner, self.node
        assert node
        is_own = owner.kind == "layer"
        key = owner if is_own else None, make, *(x for x in weights.values() if isinstance(x, Weight))
        layer = Layer(make, weights, owner if is_own else None, owner.labels.get(node, node.name))
        return self._layers.setdefault(key, layer) if weights or is_own else layer

    def through(self, make: Make, x: Code, **weights: Weight | np.ndarray) -> Code:
        """`x` passed through a layer with these weights."""
        layer = self.layer(make, **weights)
        statement = self.emit("assign", Code(layer)(x), Local())
        statement.module = layer if len(parts_of(x)) == 1 else None
        return Code(*statement.targets)

    def apply(self, op: Op, *inputs: Tensor) -> list[Tensor]:
        """Any of our ops."""
        if why := self._rules.why_no_rule(op):
            raise Refusal(why)
        rule, outer = self._rules.rule_for(op), self.results
        if rule and rule.is_typed:
            made = rule.function(self, with_sizes(op), *inputs)
            assert made is not None
            return cast(list[Tensor], _listed(made))
        results = self.results = self._results(op, inputs)
        try:
            made = rule.function(self, with_sizes(op), *inputs) if rule else None
            if made is None:
                made = with_sizes(op).expand(self.F, *self.operands(inputs))
        finally:
            self.results = outer
        is_static = all(each.is_static for each in inputs) and not (op.sized or op.is_dynamic)
        pairs = zip(_listed(made), results, strict=False)
        tensors = [self._conformed(code, result, is_static) for code, result in pairs]
        for place, tensor in enumerate(tensors):
            if tensor.made_by is None and tensor not in inputs:
                tensor.made_by, tensor.place = (op, inputs), place
        return tensors

    def operands(self, tensors: Sequence[Tensor]) -> list[Operand]:
        """For use with `F`, which applies our ops."""
        return self.F.wrap([_Handle(each, each.sizes, each.numpy_dtype) for each in tensors])

    def tensor(self, code: Code, example: Sequence[int], dtype: DTypeLike, is_static: bool = False) -> Tensor:
        parts = parts_of(code)
        if len(parts) > 1 or not isinstance(parts[0], Local | Weight):
            parts = self.emit("assign", code, Local()).targets
        if isinstance(local := parts[0], Local):
            local.is_tensor, local.example = True, tuple(example)
        return Tensor(parts[0], example, np.dtype(dtype), self, is_static)

    def emit(self, form: Form, code: object, *targets: Local) -> Statement:
        site = self.node.site if self.node else None
        self.statements.append(Statement(form, targets, parts_of(code), self.call, self.node, site))
        return self.statements[-1]

    @contextmanager
    def inside(self, body: list[Statement]) -> Iterator[None]:
        """Statements go to `body` meanwhile."""
        outer, self.statements = self.statements, body
        try:
            yield
        finally:
            self.statements = outer

    def inline(
        self,
        graph: Graph,
        inputs: Sequence[Tensor],
        constants: Mapping[Value, Stored] | None = None,
        guards: Sequence[Guard] = (),
    ) -> list[Tensor]:
        """The outputs of a subgraph."""
        outer = self.tensors, self._stored, self.node, self.call
        self.tensors = self.tensors.new_child()
        for value, tensor in zip(graph.inputs, inputs):
            self.bind(value, tensor)
        self._stored = self._stored.new_child(dict(constants or {}))
        try:
            for node in sorted(graph.nodes, key=lambda node: node.id):
                self.check_guards(node)
                self.translate(node, self.outline.calls.get(node, outer[3]))
            self.node, self.call = outer[2:]
            for guard in guards:
                self.check_guard(guard)
            return list(map(self.tensor_of, graph.outputs))
        finally:
            self.tensors, self._stored, self.node, self.call = outer

    def guard(self, expression: Expression, answer: Any) -> None:
        """A rule looked at a size, so the source holds only while that is the same."""
        self._check(Size(answer, expression, self), answer)

    # Walking

    def translate_all(self, after_cell: Callable[[Translator, Call], None]) -> None:
        """`after_cell` is told when a call of a standard recurrent cell ends."""
        outline = self.outline
        for node, following in zip(outline.nodes, [*outline.nodes[1:], None]):
            self.check_guards(node)
            self.translate(node, call := outline.calls.get(node, outline.root))
            if call.owner.cell and (following is None or outline.calls.get(following) is not call):
                after_cell(self, call)
            self._update_buffers(outline.calls.get(following, outline.root) if following else None)
        self.check_guards(None)

    def _update_buffers(self, following: Call | None) -> None:
        """Each at the end of the call that computes its new value, until when the old one may be read."""
        for variable, value in list(self._updates.items()):
            call = self.outline.calls.get(value.node, self.outline.root)
            if value in self.tensors and not (following and call in following.outwards()):
                self.call, new = call, self.tensor_of(value).detach()
                self.emit("effect", Code(self.tensor_of(variable).part, " = ", *parts_of(new)))
                del self._updates[variable]

    def check_guards(self, before: Node | None) -> None:
        for guard, call in self.outline.guards.get(before, ()):
            self.call = call
            self.check_guard(guard)

    def check_guard(self, guard: Guard) -> None:
        with suppress(_Missing):  # A size that cannot be written has been refused where it is made.
            if varies(size := rebased(guard.expression, self._read)):
                self._check(size, guard.answer, guard.site)

    def _check(self, size: Size, answer: object, site: Site | None = None) -> None:
        if isinstance(answer, bool | np.bool_):
            failed = Code("(not ", *parts_of(size), ")") if answer else size
        else:
            failed = infix(size, "!=", named(answer, "size"))
        key = self.call, *(each.text if isinstance(each, Literal) else each for each in parts_of(failed))
        if self._checks.get(key) not in self.statements:
            statement = self._checks[key] = self.emit("check", failed)
            statement.site = site or statement.site

    def translate(self, node: Node, call: Call) -> None:
        self.node, self.call, start = node, call, len(self.statements)
        for each in call.outwards():
            self.calls[each] = None
        try:
            inputs, op = list(map(self.tensor_of, node.inputs)), node.op
            if op.sized:
                op = op.replace(**{key: map_sizes(item, self.size_here) for key, item in op.sized.items()})
            if op.is_open:
                op = op.closed(self._shapes.of(node, call, self.tensors))
            made = self.apply(op, *inputs)
            made = [self._as_cell(self, made[0]), *made[1:]] if call.owner.kind == "recovered" else made
        except (Refusal, NeedsNumber, MXNetError) as error:
            del self.statements[start:]
            self.node, self.call = node, call
            made = self._refused(node, str(error) or "it needs a fixed size, and this one depends on values")
        for value, tensor in zip(node.outputs, made):
            self.bind(value, tensor)

    def bind(self, value: Value, tensor: Tensor) -> None:
        self.tensors[value], self.parts[value] = tensor, tensor.part

    def _refused(self, node: Node, problem: str) -> list[Tensor]:
        """Stand-ins for the outputs, so that one attempt names all that cannot be written."""
        inputs = [x.part for value in node.inputs if (x := self.tensors.get(value)) is not None]
        statement = self.emit("unpack", Code(*inputs), *(Local() for _ in node.outputs))
        statement.problem = problem
        types = map(self._shapes.type_of, node.outputs)
        return [self.tensor(Code(local), *each) for local, each in zip(statement.targets, types)]

    def tensor_of(self, value: Value) -> Tensor:
        if (found := self.tensors.get(value)) is not None:
            return found
        if (stored := self._stored.get(value)) is None:
            if not value.node.is_variable:
                raise _Missing("a value from the body of a loop is used outside it")
            node, self.node = self.node, value.node
            (found,), self.node = self._refused(value.node, "it is neither an input nor a weight"), node
            return found
        array = stored.array
        written_out = self._written_out(array) if stored.is_constant else None
        code = Code(Weight.whole(stored)) if written_out is None else written_out
        found = self.tensor(code, array.shape, array.dtype, is_static=True)
        found.is_zeros = stored.is_constant and not array.any()
        return found

    def _written_out(self, array: np.ndarray) -> Code | None:
        placed, flat = self.placed(array.dtype), array.reshape(-1)
        if array.size > 1 and (flat == flat[0]).all():
            if flat[0] in (0, 1):
                return (torch.ones if flat[0] else torch.zeros)(named(array.shape, "shape"), **placed)
            return torch.full(named(array.shape, "shape"), named(_short(flat[0]), "value"), **placed)
        if array.ndim == 1 and array.size > 1 and (flat == np.arange(array.size)).all():
            return torch.arange(named(array.size, "count"), dtype=array.dtype, device=DEVICE)
        if 0 < array.size <= MAX_WRITTEN_OUT:
            return torch.tensor(named(_short(array), "values"), **placed)
        return None

    def size_here(self, size: Size) -> object:
        return rebased(size.expression, self._read)

    def _read(self, read: Read) -> Extent:
        if read.value not in self.tensors and read.value.node.op.name in ("_loop_slice", "_loop_state"):
            outer = self.tensor_of(read.value.node.inputs[0])
            return (*outer.sizes[read.value.node.op.name == "_loop_slice" :], 1)[read.axis]
        return self.tensor_of(read.value).sizes[read.axis]

    # Types

    def _results(self, op: Op, inputs: Sequence[Tensor]) -> list[Result]:
        known = [Declaration(each.example, each.numpy_dtype) for each in inputs]
        return self._inference.results(op.replace() if op.sized else op, known)

    def _conformed(self, code: Code, result: Result, is_static: bool) -> Tensor:
        if not isinstance(code, Tensor):
            return self.tensor(code, result.example, result.dtype, is_static)
        # A composition may leave the dtype to its caller, and that the legacy ops give (1,) for a scalar.
        fitted = code.astype(result.dtype)
        if code.rank != len(result.example) and math.prod(result.example) == 1:
            fitted = fitted.reshape(result.example)
        return code if fitted is code else self.tensor(fitted, result.example, result.dtype, is_static)

    def _applied_to_handles(self, target: Op | Graph, handles: Sequence[_Handle]) -> list[_Handle]:
        inputs = [each.tensor for each in handles]
        made = self.inline(target, inputs) if isinstance(target, Graph) else self.apply(target, *inputs)
        return [_Handle(each, each.sizes, each.numpy_dtype) for each in made]


class _Missing(Refusal):
    pass


def _short(values: Any) -> object:
    """As nested tuples, with the fewest digits that give the same floats."""
    if np.ndim(values):
        return tuple(map(_short, values))
    return float(str(values)) if values.dtype.kind == "f" else values.item()


def _listed(made: Code | Operand | Sequence[Code | Operand]) -> list[Code]:
    items = made if isinstance(made, Sequence) else [made]
    return [each.handle.tensor if isinstance(each, Operand) else each for each in items]
