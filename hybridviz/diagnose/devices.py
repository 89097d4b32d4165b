"""Rules for GPUs that are missing, out of memory, or falling back to slow paths."""

from __future__ import annotations

from collections.abc import Iterator

from ..replay import Log
from ..schema import events
from .finding import Finding, Fix, mark
from .rules import Failure, explains, notices

_ERRORS = {
    "no-gpu": ("first needs the GPU", "use mx.cpu() where mx.context.num_gpus() is 0"),
    "out-of-memory": ("needs the memory", "use a smaller batch, or keep fewer arrays alive"),
}


@explains(*_ERRORS)
def device_failed(failure: Failure) -> Finding:
    code = failure.error.code or ""
    label, fix = _ERRORS[code]
    return Finding(code, "error", failure.error.message, mark(failure.site, label), fixes=[Fix(fix)])


@notices
def slow_ways(log: Log) -> Iterator[Finding]:
    for copy in log.events_of(events.Transferred):
        title = f"{copy.op} copies {copy.size:,} bytes from {copy.device} to the host"
        cause = mark(log.site(copy.site), "leaves the device here")
        yield Finding("host-transfer", "note", title, cause, position=log.position_of(copy))
    for fallback in log.events_of(events.FellBack):
        title = f"plain launches stand in for {fallback.what}: {fallback.reason}"
        cause = mark(log.site(fallback.site), "first runs here")
        yield Finding("gpu-fallback", "note", title, cause, position=log.position_of(fallback))
