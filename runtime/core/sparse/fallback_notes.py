"""The `storage-fallback` note, recorded when an op makes a sparse array dense."""

from __future__ import annotations

from .. import events, record
from ..grad_mode import grad_mode
from ..record import Site, call_stack
from ..shapes.cells import shape_text
from .arrays import Sparse

CODE = "storage-fallback"


def note_densified(op: str, array: Sparse, site: Site | None) -> None:
    """Once for each line and op. The ops of a gradient are not the user's to change."""
    if (
        (recorder := record.current())
        and not grad_mode.is_propagating
        and recorder.is_first((CODE, op, site))
    ):
        details = {"op": op, "stype": array.stype, "shape": shape_text(array.shape)}
        recorder.emit(
            events.Diverged(CODE, False, recorder.cite(site), recorder.cite(call_stack.frame), details)
        )
