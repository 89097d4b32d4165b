"""Calls that decide an image's channels, layout or proportions."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ...flow import Ref, Visit, callee_name, evaluate
from ...flow.libraries import argument
from ...flow.syntax import entries_of
from ..finding import Fix
from .call_names import passes_through
from .case import Case, Option
from .costs import EVIDENT, FAIR, LIKELY, NUDGE, POSSIBLE, REMOTE

MISORDERED = -0.8  # Below the scale: these transforms cannot work in this order.
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}  # Pillow's, by the number of channels


def for_images(case: Case, visit: Visit) -> Iterator[Option]:
    call, name, edit = visit.node, callee_name(visit.node), case.edit
    if case.shapes and case.want[1:] == case.have:  # Only the batch axis is missing.
        return
    channels = next((new for old, new in case.sizes.items() if old in _MODES and new in _MODES), None)
    if name == "convert" and call.args:
        yield from _other_mode(case, visit.ref.at(call.args[0]), channels)
    elif name == "open" and "Image" in ast.unparse(call.func) and not passes_through(visit, "convert"):
        yield from _unconverted(case, call, channels)
    elif name in ("imread", "imdecode", "ImageFolderDataset") and channels in (1, 3):
        flag, given = "1" if channels == 3 else "0", argument(call, 1, "flag")
        yield (
            EVIDENT + NUDGE,
            edit.replace((given, flag)) if given else edit.pass_argument(call, "flag", flag),
        )
    elif name == "Resize" and (keeps := argument(call, None, "keep_ratio")) and case.change == "size":
        yield LIKELY, edit.drop_argument(call, keeps)
    elif name == "ToTensor":
        yield from _misordered(case, call)


def _other_mode(case: Case, given: Ref, channels: int | None) -> Iterator[Option]:
    mode = evaluate(case.flow, given)
    if channels:
        cost, wanted = EVIDENT + NUDGE, _MODES[channels]
    else:  # A grey image has no axis of channels.
        cost = FAIR - NUDGE if case.change == "rank" else REMOTE + NUDGE
        wanted = "RGB" if mode == "L" else "L"
    if isinstance(mode, str) and wanted != mode:
        literal = case.flow.makers(given)[0].node
        yield cost, case.edit.replace((literal, case.edit.literal(given.node, wanted)))


def _unconverted(case: Case, call: ast.Call, channels: int | None) -> Iterator[Option]:
    def converted(mode: str) -> Fix | None:
        return case.edit.follow(call, f".convert({case.edit.literal(call, mode)})")

    if channels:
        yield LIKELY, converted(_MODES[channels])
    elif case.change == "rank":
        yield from ((POSSIBLE - NUDGE, converted(mode)) for mode in ("RGB", "L"))


def _misordered(case: Case, to_tensor: ast.Call) -> Iterator[Option]:
    """ToTensor puts the channels first. Resizing needs them last, and Normalize needs them first."""
    steps = entries_of(case.parent(to_tensor))
    at = steps.index(to_tensor) if steps else 0
    late = [step for step in steps[at + 1 :] if re.search("Resize|Crop", callee_name(step))]
    early = [step for step in steps[:at] if callee_name(step) == "Normalize"]
    yield from ((MISORDERED, case.edit.swap(to_tensor, step)) for step in late)
    yield from ((MISORDERED, case.edit.swap(step, to_tensor)) for step in early)
