"""Check that real MXNet loads what we export for each case, and gives its recorded outputs:

python tests/ops/check_exports.py write FOLDER [FAMILY...]    # with this project's Python
python tests/ops/check_exports.py load FOLDER [FAMILY...]     # with one that has MXNet 1.9.1 or 2.0.0b1
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

sys.path[0] = str(Path(__file__).parents[2])

from tests.ops import running, scenarios, table  # noqa: E402
from tests.oracle import isolated, real_mxnet, version_of  # noqa: E402
from tests.recorded_answers import encode  # noqa: E402


def write(folder, family):
    import runtime as mx

    exports = {}
    for case in table.cases_of(family):
        if case.traces and case.exports:
            mx.use_dialect(case.version)
            with running.semantics(mx, case):
                block, hosts = running.hybridized(mx, case), running.block_inputs(case)
                running.forward(mx, case, block, hosts)
                exports[case.key] = running.exported(block, hosts)
    (folder / family).write_text(json.dumps({key: encoded(*each) for key, each in exports.items()}))


def encoded(text, arrays):
    """With every digit, since these are inputs."""
    return text, {name: encode(each) | {"values": each.ravel().tolist()} for name, each in arrays.items()}


def decoded(array):
    return np.array(array["values"], array["dtype"]).reshape(array["shape"])


def load(folder, family):
    mx = real_mxnet()

    def compare(case, text, arrays):
        arrays = {name: decoded(each) for name, each in arrays.items()}
        found = running.run_symbol(
            mx, case, (mx.sym.fromjson if case.version == "2.0" else mx.sym.load_json)(text), arrays
        )
        wanted = [decoded(each) for each in scenarios.scenario_of(family, case).answer["outputs"]]
        running.assert_same(case, found, wanted)

    exports = json.loads((folder / family).read_text())
    cases = [c for c in table.cases_of(family) if c.key in exports and c.version == version_of(mx)]
    failures = 0
    for case in cases:
        with running.semantics(mx, case), np.errstate(all="ignore"):
            _, problem = isolated(compare, case, *exports[case.key])
        if problem:
            failures += 1
            print(f"FAILED {case.key}\n    {problem}")
    print(f"{family}: MXNet runs {len(cases) - failures} of {len(cases)} exports correctly")
    return failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=("write", "load"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("families", nargs="*", default=table.families())
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    step = write if arguments.step == "write" else load
    sys.exit(any([step(arguments.folder, family) for family in arguments.families]))  # noqa: C419
