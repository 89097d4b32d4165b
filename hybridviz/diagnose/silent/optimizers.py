"""An optimizer that is made again and again, and so loses its state."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...flow import callee_name
from ...replay import Site
from ..finding import Finding, Fix
from .evidence import Evidence, detector, warning
from .syntax import names_in

MIN_OPTIMIZERS = 3  # Two may be a stage for the head and a stage for the whole.
_REPLACING_WEIGHTS = frozenset(
    {"load_parameters", "load_params", "load_dict", "load", "set_data", "set_params", "init_params"}
)


@detector
def recreated_optimizers(evidence: Evidence) -> Iterator[Finding]:
    first_steps = defaultdict(list)
    for step in evidence.steps:
        if step.count == 1 and step.has_state:
            first_steps[str(evidence.site(step.made_at)), tuple(step.weights), step.name].append(step)
    reused = {step.optimizer for step in evidence.steps if step.count > 1}
    for steps in first_steps.values():
        is_every_step = reused.isdisjoint(step.optimizer for step in steps)
        # Stages with settings of their own start afresh on purpose.
        are_stages = not is_every_step and len({(step.rate, step.decay) for step in steps}) > 1
        if len(steps) < MIN_OPTIMIZERS or are_stages or _starts_over(evidence, evidence.site(steps[0].site)):
            continue
        made = evidence.site(steps[0].made_at)
        yield warning(
            "optimizer-recreated",
            f"a new {steps[0].name} optimizer is made every {'step' if is_every_step else 'few steps'}, "
            "so what it has learned of the gradients is thrown away",
            (made, "starts from nothing"),
            (evidence.site(steps[0].site), "steps here"),
            fix=_hoisted(evidence, evidence.call_at(made)),
            advice="make the trainer once, before the loop",
        )


def _starts_over(evidence: Evidence, step: Site | None) -> bool:
    """Whether the loops around `step` also replace the weights, as sweeps and federated rounds do."""
    loops = [loop.node for loop in evidence.loops_around(step)]
    called = _callees(loops)
    helpers = [each for each in evidence.nodes(ast.FunctionDef) if each.name in called]
    return not _REPLACING_WEIGHTS.isdisjoint(called | _callees(helpers))


def _callees(blocks: Sequence[ast.AST]) -> set[str]:
    return {callee_name(node) for block in blocks for node in ast.walk(block)}


def _hoisted(evidence: Evidence, call: ast.Call | None) -> Fix | None:
    """Move `call` out of its loops, if it needs nothing that they set."""
    loops = [each for each in evidence.program.around(call) if isinstance(each, ast.For | ast.While)]
    if call is None or not loops:
        return None
    stored = {name.id for name in names_in(loops[-1]) if isinstance(name.ctx, ast.Store)}
    is_free = stored.isdisjoint(name.id for name in names_in(call))
    return evidence.edit.move(call, loops[-1]) if is_free else None
