"""In-place sparse optimizer steps: an `*_update` op with `out=weight` touches only the gradient's rows."""

from __future__ import annotations

from collections.abc import Sequence

from ..eager.signatures import common_device, env_for
from ..eager.tensor import Tensor
from ..grad_mode import grad_mode
from ..ir.op import Op
from ..ops.updates import Update
from ..record import here
from ..sparse.arrays import stype_of
from ..sparse.kernels import find_form, step_copy, step_rows
from ..support.silencing import quietly


def step_in_place(op: Op, handles: Sequence[object]) -> bool:
    """Write the result into the first input, if `op` is such a step and no tape has to see it."""
    if not isinstance(op, Update):
        return False
    tensors = [each for each in handles if type(each) is Tensor]
    if len(tensors) < len(handles) or grad_mode.taping:
        return False
    found = find_form(op, [stype_of(each.data) for each in tensors], [each.shape for each in tensors])
    if found is None or found[0] is not step_copy:
        return False
    env = env_for(op, tensors, common_device(tensors, op.name))
    quietly(step_rows)(op, env, *[each.data for each in tensors])
    for tensor in tensors[0], *tensors[2:]:
        tensor.touch(here())
    return True
