import json
from pathlib import Path

import pytest

import runtime as mx
from tests.gluon.scenarios import SCENARIOS


def assert_same(ours, theirs, where):
    if isinstance(theirs, dict) and "raises" in theirs:
        assert isinstance(ours, dict) and set(ours["raises"]) >= set(theirs["raises"]), where
    elif isinstance(theirs, dict | list):
        assert type(ours) is type(theirs) and len(ours) == len(theirs), f"{where}: {ours} is not {theirs}"
        for key in theirs if isinstance(theirs, dict) else range(len(theirs)):
            assert_same(ours[key], theirs[key], f"{where}/{key}")
    else:
        assert ours == (pytest.approx(theirs, abs=1e-4) if isinstance(theirs, float) else theirs), where


@pytest.mark.filterwarnings("ignore:.*selects no parameter")
@pytest.mark.parametrize(
    "name, dialect", [(name, dialect) for name, (_, dialects) in SCENARIOS.items() for dialect in dialects]
)
def test_agrees_with_mxnet(name, dialect, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mx.use_dialect(dialect)
    recorded = json.loads(Path(__file__).with_name(f"recorded-{dialect}.json").read_text())
    assert_same(json.loads(json.dumps(SCENARIOS[name][0](mx))), recorded[name], name)
