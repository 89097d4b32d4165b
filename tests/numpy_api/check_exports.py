"""Check that real MXNet runs the graphs that we export for the expressions, with the same results:

KEEP_EXPORTS=FOLDER pytest tests/numpy_api/test_expressions.py    # with this project's Python
python tests/numpy_api/check_exports.py FOLDER                    # with one that has MXNet 1.9.1 or 2.0.0b1
"""

import json
import sys
from pathlib import Path

import numpy as np

sys.path[0] = str(Path(__file__).parents[2])

from tests.numpy_api import operands  # noqa: E402
from tests.oracle import isolated, real_mxnet, version_of  # noqa: E402

mx = real_mxnet()
VERSION = version_of(mx)


def run_export(path):
    saved = json.loads(path.read_text())
    expression = saved["expression"]
    symbol = (mx.sym.load_json if VERSION == "1.9" else mx.sym.fromjson)(saved["symbol"])
    arrays = dict(
        zip(operands.input_names(expression), operands.as_arrays(mx, operands.hosts_for(expression)))
    )
    # MXNet refuses a graph without a gradient, and one with an op that has none, unless that is blocked.
    symbol = mx.sym.Group([*(mx.sym.BlockGrad(each) for each in symbol), mx.sym.var("spare") * 2])
    arrays["spare"] = mx.np.ones(1)
    options = {"default_device": mx.cpu()} if VERSION == "2.0" else {}
    found = mx.nd.CachedOp(symbol)(*[arrays[name] for name in symbol.list_inputs()], **options)
    for theirs, ours in zip(found, saved["outputs"]):
        assert theirs.shape == np.shape(ours) or not theirs.size, (theirs.shape, np.shape(ours))
        if operands.is_determined(expression) and theirs.size:
            np.testing.assert_allclose(theirs.asnumpy(), ours, rtol=1e-3, atol=1e-4)


def load(folder):
    paths, failures = sorted(Path(folder).glob(f"{VERSION}-*.json")), 0
    for path in paths:
        if problem := isolated(run_export, path)[1]:
            failures += 1
            print(json.loads(path.read_text())["expression"], "\n   ", " ".join(problem.split())[-170:])
    print(f"{len(paths) - failures} of {len(paths)} exported graphs give the same results")


if __name__ == "__main__":
    mx.npx.set_np()
    load(sys.argv[1])
