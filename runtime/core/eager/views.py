"""In-place writes while autograd records, which must keep both the tape and the array's views right."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..errors import Unsupported
from ..ir.op import Op
from ..sparse.arrays import as_stype, stype_of
from .tape import Leaf, Output, is_tracked
from .tensor import Tensor, Version

RunOp = Callable[..., Sequence[Tensor]]


def write_on_tape(target: Tensor, source: Tensor, run: RunOp) -> None:
    """The array that owns the storage moves to new storage, and each view is taken of it again."""
    links: list[tuple[Tensor, Op]] = []
    owner = target
    while (base := owner.base) is not None and owner.view_op is not None:
        links.append((base, owner.view_op))
        owner = base
    if owner.is_view or (links and isinstance(owner.source, Leaf)):
        _write_in_place(target, source)
        return
    for base, op in links:
        source = run(*op.write_back(base, source))[0]
    old = owner.version
    data = owner.device.receive(as_stype(source.copy_of_data(), stype_of(owner.data)))
    owner.data, owner.version = data, Version(owner.id)
    owner.source, owner.mirrored, owner.origin = source.source, source.mirrored, source.origin
    views = filter(None, [each() for each in list(old.views or ())])
    for view in sorted(views, key=lambda each: each.id):
        if (base := view.base) is not None and base.version is owner.version:
            fresh = run(view.view_op, [base], view=True)[0] if view.view_op else base.detached()
            view.data, view.version, view.source = fresh.data, fresh.version, fresh.source
            view.mirrored = None
            view.link(base, view.view_op)


def _write_in_place(target: Tensor, source: Tensor) -> None:
    """The storage belongs to an array that is off this tape or at its start, so it cannot move."""
    if is_tracked(target):
        raise Unsupported(
            "writing through a view while recording: assign to the array itself, as x[i, j] = y"
        )
    if isinstance(source.source, Output):
        source.source.entry.keep_own_copy(target.version)
    target.overwrite(source.data)
    target.source, target.mirrored = source.source, source.mirrored
