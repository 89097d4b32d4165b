"""Every op in the registry is exercised by a case, or by a test file that is named for it.

A module in `cases/` names such files in `TESTED_ELSEWHERE = {"tests/area/test_file.py": "op names"}`.
"""

import importlib
from pathlib import Path

import runtime as mx
from runtime.core.ir.op import REGISTRY, Op, _interned, lookup
from runtime.core.trace.eager_capture import Hybridized
from tests.ops import running, table

ROOT = Path(__file__).parents[2]


def ops_of_the_cases(monkeypatch):
    made, make = set(), Op.__init__

    def watched(self, /, **attributes):
        made.add(type(self))
        make(self, **attributes)

    monkeypatch.setattr(Op, "__init__", watched)
    _interned.clear()
    for case in (case for family in table.families() for case in table.cases_of(family)):
        mx.use_dialect(case.version)
        with running.semantics(mx, case):
            run = running.gradients if case.checks_gradient("numeric") else running.forward
            run(mx, case, running.eagerly(mx, case), case.arrays())
    return made


def ops_tested_elsewhere():
    found = set()
    for family in table.families():
        listed = getattr(importlib.import_module(f"tests.ops.cases.{family}"), "TESTED_ELSEWHERE", {})
        for path, names in listed.items():
            assert (ROOT / path).is_file(), f"{family} names {path}, which does not exist"
            found.update(map(lookup, names.split()))
    return found


def test_every_op_is_exercised(monkeypatch):
    covered = ops_of_the_cases(monkeypatch) | ops_tested_elsewhere()
    # Other tests may register ops of their own.
    ours = {cls for cls in REGISTRY.values() if cls.__module__.startswith("runtime.")}
    ours.remove(lookup("null"))  # An input never runs.
    ours.remove(Hybridized)  # It stands for a child's call in the log, and never runs.
    missing = sorted(cls.name for cls in ours - covered)
    assert not missing, f"no case exercises {' '.join(missing)}"
