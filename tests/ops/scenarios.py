"""What real MXNet is asked about each case in `cases/`: outputs, gradients and dtypes."""

import numpy as np

from tests.ops import running, table
from tests.oracle import isolated
from tests.recorded_answers import Suite, Tolerance, encode

SUITE = Suite(__file__)


def outputs_of(mx, case, dtype="float32"):
    outputs = running.forward(mx, case, running.eagerly(mx, case), case.arrays(dtype))
    return encode([np.zeros_like(each) if case.random else each for each in outputs])


def gradients_of(mx, case):
    return encode(running.gradients(mx, case, running.eagerly(mx, case), case.arrays()))


def in_dtype(mx, case, dtype):
    """The outputs' dtypes, and for int32 their values too."""
    outputs = outputs_of(mx, case, dtype)
    return outputs if dtype == "int32" else [{"dtype": each["dtype"]} for each in outputs]


def ask(mx, case):
    """A gradient that MXNet refuses is None, and a dtype that it refuses is left out."""
    with running.semantics(mx, case):
        answer = {"outputs": outputs_of(mx, case)}
        if case.checks_gradient("mxnet"):
            answer["gradients"], problem = isolated(gradients_of, mx, case)
            if problem:
                print(f"no gradient for {case.key}\n    {problem.splitlines()[-1]}", flush=True)
        if case.dtypes and any(each.is_data for each in case.inputs.values()):
            tried = {dtype: isolated(in_dtype, mx, case, dtype) for dtype in case.dtypes}
            answer["dtypes"] = {dtype: found for dtype, (found, problem) in tried.items() if not problem}
    return answer


def scenario_of(family, case):
    return SUITE.get(f"{family}/{case.key}", case.version)


for family in table.families():
    for case in (each for each in table.cases_of(family) if not each.reference):
        tolerance = Tolerance(case.tolerance, case.tolerance)
        SUITE.add(f"{family}/{case.key}", ask, case, versions=[case.version], tolerance=tolerance)
