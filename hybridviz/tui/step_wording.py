"""The caption for a cursor that stands at a training step, or at a line of Python."""

from __future__ import annotations

import math

from ..replay import Series
from ..structure.formatting import number_text
from .state.moment import Moment
from .styled_text import Line


def training_sentence(moment: Moment) -> Line:
    """Empty if the moment is about something else."""
    pause, history, step = moment.pause, moment.log.history, moment.step
    if pause and pause.trouble:
        return [(f"The condition of {pause.label} raised ", ""), (pause.trouble, "error")]
    if pause and pause.is_at_line:
        site = moment.log.site(pause.site)
        code = moment.log.sources.line(site.file, site.line).strip() if site else ""
        return [("Paused at ", ""), (f"{site or 'a line'}  ", "site"), (code, "dim")]
    if not moment.chosen_step or moment.finding:
        return []
    is_one = len(history.losses) == 1
    facts = [_fact("loss" if is_one else f"loss at {at}", each, step) for at, each in history.losses.items()]
    facts += [_fact("learning rate", each, step) for each in history.rates]
    told = ", ".join(filter(None, facts))
    return [(history.when(step).capitalize(), "strong"), (f": {told}" * bool(told), "")]


def _fact(name: str, series: Series, step: int) -> str:
    if (sample := series.nearest(step)) is None:
        return ""
    value = "not finite" if math.isnan(sample[1]) else number_text(sample[1])
    return f"{name} {value}" + f" (at step {sample[0]})" * (sample[0] != step)
