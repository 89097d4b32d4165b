"""Record real MXNet's answers to the case tables. Run it with a Python that has MXNet 1.9.1 or 2.0.0b1:

    python tests/ops/record.py [--again] FAMILY...

It answers the cases for that version that have no recording yet (all of them, with --again), and drops the
recordings of cases that are gone.
"""

import argparse
import json
import os
import sys
from pathlib import Path

os.environ |= {"MXNET_ENGINE_TYPE": "NaiveEngine", "OMP_NUM_THREADS": "1"}
sys.path[0] = str(Path(__file__).parents[2])

import mxnet as mx  # noqa: E402

from tests.ops import running, table  # noqa: E402


def isolated(function):
    """(result, None) or (None, the problem), from a child process: some calls crash MXNet."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        try:
            answer = function(), None
        except Exception as error:
            answer = None, f"{type(error).__name__}: {str(error).strip()[-300:]}"
        with os.fdopen(writer, "w") as stream:
            json.dump(answer, stream)
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as stream:
        text = stream.read()
    os.waitpid(child, 0)
    return json.loads(text) if text else (None, "MXNet crashed")


def outputs_of(case, dtype="float32"):
    outputs = running.forward(mx, case, running.eagerly(mx, case), case.arrays(dtype))
    return [running.encode(each * 0 if case.random else each) for each in outputs]


def gradients_of(case):
    return list(map(running.encode, running.gradients(mx, case, running.eagerly(mx, case), case.arrays())))


def in_dtypes(case, dtypes):
    """The output dtypes for each input dtype that MXNet accepts, and for int32 the values too."""
    found = {}
    for dtype in dtypes:
        try:
            outputs = outputs_of(case, dtype)
        except Exception:
            continue
        found[dtype] = outputs if dtype == "int32" else [each[:1] for each in outputs]
    return found


def answer(case):
    outputs, problem = isolated(lambda: outputs_of(case))
    if problem:
        print(f"FAILED {case.key}\n    {problem}")
        return None
    entry = {"case": case.key, "outputs": outputs}
    if case.checks_gradient("mxnet"):
        entry["gradients"], problem = isolated(lambda: gradients_of(case))
        if problem:
            print(f"no gradient for {case.key}\n    {problem.splitlines()[-1]}")
    if case.dtypes and any(each.is_data for each in case.inputs.values()):
        entry["dtypes"], crashed = isolated(lambda: in_dtypes(case, case.dtypes))
        if crashed:
            found = [isolated(lambda dtype=dtype: in_dtypes(case, [dtype]))[0] for dtype in case.dtypes]
            entry["dtypes"] = {dtype: each for part in found for dtype, each in (part or {}).items()}
    return entry


def record(family, again):
    known, entries = running.read_recording(family), []
    for case in table.cases_of(family):
        entry = known.get(case.key)
        if mx.__version__.startswith(case.version) and (again or entry is None):
            with running.semantics(mx, case):
                entry = answer(case)
        entries += [entry] if entry else []
    running.write_recording(family, entries)
    print(f"{family}: {len(entries)} of {len(table.cases_of(family))} cases are recorded")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--again", action="store_true")
    parser.add_argument("families", nargs="+", choices=table.families())
    arguments = parser.parse_args()
    for name in arguments.families:
        record(name, arguments.again)
