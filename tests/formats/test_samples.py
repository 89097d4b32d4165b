"""Files that MXNet 0.8 to 2.0 really wrote. They are not ours to ship, so these tests skip without them."""

import json
from pathlib import Path

import numpy as np
import pytest

import runtime as mx

FOLDER = Path(__file__).parents[3] / "shared" / "files"
EXPECTED = json.loads((FOLDER / "expected.json").read_text()) if FOLDER.exists() else {}


@pytest.mark.parametrize("name", [name for name, entry in EXPECTED.items() if "params" in entry])
def test_parameters(name):
    entry = EXPECTED[name]
    loaded = mx.nd.load(FOLDER / entry["params"])
    arrays = [
        each.asnumpy().astype("float64") for each in (loaded.values() if isinstance(loaded, dict) else loaded)
    ]
    found = {"count": len(arrays), "elements": sum(map(np.size, arrays)), "sum": sum(map(np.sum, arrays))}
    assert found == pytest.approx(entry["arrays"], rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("name", [name for name, entry in EXPECTED.items() if "output_names" in entry])
def test_symbols_keep_their_meaning_when_saved_again(name):
    entry = EXPECTED[name]
    mx.use_dialect("2.0" if entry.get("numpy_shapes") else "1.9")
    original = mx.sym.load(FOLDER / entry["symbol"])
    symbol = mx.sym.load_json(original.tojson())
    assert symbol.list_outputs() == entry["output_names"]
    assert symbol.list_auxiliary_states() == original.list_auxiliary_states()
    if "output_shapes" in entry:
        shapes = symbol.infer_shape(**entry["inputs"])[1]
        assert [list(shape) for shape in shapes] == entry["output_shapes"]
