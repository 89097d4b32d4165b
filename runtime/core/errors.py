"""Coded errors. Each subclasses what MXNet raises in its place, so users' `except` clauses still match."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import Any


class Coded:
    """An error with a stable code, and plain-valued fields that diagnosis reads instead of the text."""

    code = "error"

    def __init__(self, message: str = "", /, **fields: Any) -> None:
        super().__init__(message)  # type: ignore[call-arg]
        self.fields = fields


class MXNetError(Coded, RuntimeError):
    """The base of the errors that MXNet's back end raises."""


class ShapeConflict(MXNetError, ValueError):
    code = "shape-conflict"


class DtypeConflict(MXNetError, ValueError):
    code = "dtype-conflict"


class DeviceConflict(MXNetError):
    code = "device-conflict"


class IndexOutOfRange(ShapeConflict, IndexError):
    pass


class ParameterShapeConflict(MXNetError, AssertionError):
    code = "parameter-shape-conflict"


class DeferredInitBlocked(MXNetError, ValueError):
    code = "deferred-init-blocked"


class DeferredInitializationError(MXNetError):
    code = "parameter-not-ready"


class NotInitialized(Coded, RuntimeError):
    code = "not-initialized"


class NotImplementedForSymbol(MXNetError):
    code = "symbol-has-no-value"


class SymbolAttributeError(Coded, AttributeError):
    code = "symbol-has-no-value"


class KindMismatch(Coded, TypeError):
    """Symbols, NDArrays, `mx.np` arrays or NumPy arrays were mixed."""

    code = "kind-mismatch"


class ArgumentKindMismatch(KindMismatch, AssertionError):
    """The same, where MXNet's generated functions assert."""


class BlockInputMismatch(KindMismatch, ValueError):
    """The same, in the arguments of a block."""


class NotHybrid(Coded, ValueError):
    code = "block-not-hybrid"


class StyleRemoved(Coded, AssertionError):
    code = "hybrid-forward-removed"


class DuplicateName(Coded, AssertionError):
    code = "duplicate-name"


class CheckpointMismatch(Coded, AssertionError):
    code = "checkpoint-mismatch"


class NothingToExport(Coded, RuntimeError):
    code = "nothing-to-export"


class NotRecorded(MXNetError):
    code = "not-recorded"


class StaleGradient(Coded, UserWarning):
    code = "stale-gradient"


class BadArgument(MXNetError, ValueError, TypeError):
    code = "bad-argument"


class BadFile(MXNetError, ValueError):
    code = "bad-file"


class BadRecord(BadFile):
    """A damaged record, or an index that does not fit its record file."""

    code = "bad-record"


class MissingRecord(BadRecord, KeyError):
    __str__ = BadRecord.__str__  # KeyError would quote the message.


class WrongMode(BadArgument, AssertionError):
    """A record file was used for what it is not open for."""


class MissingFile(MXNetError, FileNotFoundError):
    code = "bad-file"


class MissingRecordFile(MissingFile):
    code = "bad-record"


class Unsupported(MXNetError, NotImplementedError):
    code = "unsupported"


class NoGpu(Unsupported):
    code = "no-gpu"


class OutOfMemory(MXNetError, MemoryError):
    code = "out-of-memory"


class UnknownOperator(Unsupported, AttributeError):
    pass


def asking_for(keyword: str, value: object) -> dict[str, str]:
    """The fields of an error that is mended by passing this, where the failing object was made."""
    return {"fix": f"pass {keyword}={value!r}", "keyword": keyword, "needed": repr(value)}


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, with a leading space; empty if none is near."""
    nearest = difflib.get_close_matches(name, list(choices), n=1, cutoff=0.75)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


class AssertedArgument(BadArgument, AssertionError):
    pass


class AssertedShape(ShapeConflict, AssertionError):
    pass
