"""The runtime's exception classes, with stable error codes.

Each subclasses what MXNet raises in its place, so users' `except` clauses still match.
"""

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
    """Two sizes or ranks that must agree do not."""

    code = "shape-conflict"


class DtypeConflict(MXNetError, ValueError):
    """Two dtypes that must agree do not."""

    code = "dtype-conflict"


class DeviceConflict(MXNetError):
    """An op was given arrays on different devices."""

    code = "device-conflict"


class IndexOutOfRange(ShapeConflict, IndexError):
    """An index lies outside its axis."""


class ParameterShapeConflict(MXNetError, AssertionError):
    """A parameter's shape contradicts the one that it was declared, inferred or loaded with."""

    code = "parameter-shape-conflict"


class DeferredInitBlocked(MXNetError, ValueError):
    """Shape inference could not find a deferred parameter's shape."""

    code = "deferred-init-blocked"


class DeferredInitializationError(MXNetError):
    """A parameter was read before the first call gave it a shape."""

    code = "parameter-not-ready"


class NotInitialized(Coded, RuntimeError):
    """A parameter was read before `initialize`, or on a device that does not hold it."""

    code = "not-initialized"


class NotImplementedForSymbol(MXNetError):
    """Something that needs an array's value was asked of a Symbol."""

    code = "symbol-has-no-value"


class SymbolAttributeError(Coded, AttributeError):
    """An attribute that only arrays have was read on a Symbol."""

    code = "symbol-has-no-value"


class KindMismatch(Coded, TypeError):
    """Symbols, NDArrays, `mx.np` arrays or NumPy arrays were mixed."""

    code = "kind-mismatch"


class ArgumentKindMismatch(KindMismatch, AssertionError):
    """A `KindMismatch` in an op's arguments, where MXNet's generated functions assert."""


class BlockInputMismatch(KindMismatch, ValueError):
    """A `KindMismatch` in the arguments of a block."""


class NotHybrid(Coded, ValueError):
    """A Block that is no HybridBlock stands where a graph is needed."""

    code = "block-not-hybrid"


class StyleRemoved(Coded, AssertionError):
    """A block defines `hybrid_forward` under the rules of MXNet 2.0, which removed it."""

    code = "hybrid-forward-removed"


class DuplicateName(Coded, AssertionError):
    """Two parameters or variables have one name."""

    code = "duplicate-name"


class CheckpointMismatch(Coded, AssertionError):
    """Saved parameters do not fit the model."""

    code = "checkpoint-mismatch"


class NothingToExport(Coded, RuntimeError):
    """A block was exported before it had a graph."""

    code = "nothing-to-export"


class NotRecorded(MXNetError):
    """`backward` was called on an array that autograd did not record."""

    code = "not-recorded"


class StaleGradient(Coded, UserWarning):
    """A trainer stepped with a gradient that no backward pass has renewed."""

    code = "stale-gradient"


class BadArgument(MXNetError, ValueError, TypeError):
    """An argument has a value or type that is not accepted."""

    code = "bad-argument"


class BadFile(MXNetError, ValueError):
    """A file is damaged, or of another format."""

    code = "bad-file"


class BadRecord(BadFile):
    """A damaged record, or an index that does not fit its record file."""

    code = "bad-record"


class MissingRecord(BadRecord, KeyError):
    """A record file's index has no such key."""

    __str__ = BadRecord.__str__  # KeyError would quote the message.


class WrongMode(BadArgument, AssertionError):
    """A record file was used for what it is not open for."""


class MissingFile(MXNetError, FileNotFoundError):
    """A file does not exist."""

    code = "bad-file"


class MissingRecordFile(MissingFile):
    """A record file or its index does not exist."""

    code = "bad-record"


class Unsupported(MXNetError, NotImplementedError):
    """A feature of MXNet that this runtime lacks."""

    code = "unsupported"


class NoGpu(Unsupported):
    """A GPU was asked for, and is not available."""

    code = "no-gpu"


class OutOfMemory(MXNetError, MemoryError):
    """A device has no room for an array."""

    code = "out-of-memory"


class UnknownOperator(Unsupported, AttributeError):
    """An op or a function of this name is not supported."""


def asking_for(keyword: str, value: object) -> dict[str, str]:
    """The fields of an error that is mended by passing this, where the failing object was made."""
    return {"fix": f"pass {keyword}={value!r}", "keyword": keyword, "needed": repr(value)}


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, with a leading space; empty if none is near."""
    nearest = difflib.get_close_matches(name, list(choices), n=1, cutoff=0.75)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


class AssertedArgument(BadArgument, AssertionError):
    """A bad argument where MXNet asserts, so that packages catch AssertionError."""


class AssertedShape(ShapeConflict, AssertionError):
    """A shape conflict where MXNet asserts, so that packages catch AssertionError."""
