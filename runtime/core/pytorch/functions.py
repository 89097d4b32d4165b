"""An `autograd.Function` as a `torch.autograd.Function`, with the same hand-written gradient."""

from __future__ import annotations

from collections.abc import Sequence

from ..export.refusals import Refusal
from . import names
from .code import Code, Literal, Local, Part, named, parts_of
from .lines import Line, block
from .members import FunctionClass, Member
from .outline import HandWritten
from .statement_cleanup import tidied
from .statements import Needs, Statement, walk
from .tensors import Tensor
from .translator import Translator
from .user_names import Hints
from .variable_names import named_lines

_COEFFICIENTS = ("scale", "divisor", "offset")


def function_call(b: Translator, label: str, graphs: HandWritten, inputs: Sequence[Tensor]) -> list[Code]:
    """Numbers that its Python worked out from sizes are passed in, so that one class serves all its uses."""
    count = len(b.results)
    tried = b.inline(graphs.forward, inputs, graphs.constants, graphs.guards)  # Only the checks are kept.
    b.inline(graphs.backward, [*inputs, *tried[count:], *tried[:count]], graphs.constants, graphs.guards)

    own = [b.tensor(Code(Local()), each.example, each.numpy_dtype) for each in inputs]
    grads = [b.tensor(Code(Local("grad")), each.example, each.numpy_dtype) for each in tried[:count]]
    forward, backward = list[Statement](), list[Statement]()
    with b.inside(forward):
        made = b.inline(graphs.forward, own, graphs.constants)
    with b.inside(backward):
        slopes = b.inline(graphs.backward, [*own, *made[count:], *grads], graphs.constants)
    numbers: dict[str, tuple[Local, Literal]] = {}

    def passed_in(part: Part) -> Sequence[Part]:
        if isinstance(part, Member):
            raise Refusal("it uses an array that is not among its inputs")
        if graphs.guards and isinstance(part, Literal) and part.name in _COEFFICIENTS:
            return [numbers.setdefault(part.text, (Local(part.name, is_tensor=False), part))[0]]
        return [part]

    backward = [each.mapped(passed_in) for each in _returning(b, backward, slopes)]
    needed = {local for each in walk(backward) for local in each.reads}
    saved = tuple(
        {x.part: None for x in (*own, *made[count:]) if isinstance(x.part, Local) and x.part in needed}
    )
    if saved:
        saving = Code("ctx.save_for_backward")(*map(Code, saved))
        forward.append(Statement("effect", (), parts_of(saving), b.call))
        backward.insert(0, Statement("unpack", saved, ("ctx.saved_tensors",), b.call))
    for at, (local, _) in enumerate(numbers.values()):
        forward.insert(0, Statement("effect", (), (f"ctx.{local.hint}{at or ''} = ", local), b.call))
        backward.insert(0, Statement("assign", (local,), (f"ctx.{local.hint}{at or ''}",), b.call))
    forward = [each.mapped(passed_in) for each in _returning(b, forward, made[:count])]
    backward[-1].parts += (", None" * len(numbers),)
    parameters = [*(each.part for each in own), *(local for local, _ in numbers.values())]
    methods = _method("forward", forward, parameters), _method("backward", backward, [x.part for x in grads])
    name = b.functions.setdefault(
        FunctionClass(methods), names.unused(names.class_name(label), b.functions.values())
    )
    code = Code(name).apply(*inputs, *(named(number.value, number.name) for _, number in numbers.values()))
    return b.unpack(code, count) if count > 1 else [code]


def _returning(b: Translator, statements: Sequence[Statement], results: Sequence[Tensor]) -> list[Statement]:
    parts = tuple(part for each in results for part in (", ", each.part))[1:]
    statements = [*statements, Statement("return", (), parts, b.call)]
    needs = Needs(statements)
    needs.kept = needs.behind((), [each for each in walk(statements) if not each.targets])
    if refused := next((each for each in needs.kept if each.problem), None):
        raise Refusal(f"in its code, {refused.problem}")
    return needs.pruned(statements)


def _method(name: str, statements: Sequence[Statement], parameters: Sequence[Part]) -> str:
    hints = Hints()
    own, lines = named_lines(
        tidied(statements, hints), [x for x in parameters if isinstance(x, Local)], hints
    )
    return Line(block([f"@staticmethod\ndef {name}({', '.join(['ctx', *own])})"], lines)).text()
