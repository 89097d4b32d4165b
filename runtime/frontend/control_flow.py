"""`foreach`, `while_loop` and `cond`: Python loops on arrays, and ops with bodies in a trace."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..core.dispatch import current
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument, ShapeConflict
from ..core.ir.graph import Value
from ..core.ir.op import Op
from ..core.ops.control_flow import Cond, Foreach, LoopSlice, LoopState, WhileLoop
from ..core.trace.bodies import Bodies
from ..core.trace.body_aliasing import LoopSharing, seal_shared
from ..core.trace.pytrees import flatten, map_tree, unflatten
from ..core.trace.traced import Traced
from ..core.trace.tracer import add_named_node, add_node, tracing, value_of
from .facade import Facade, is_facade
from .namespace import Namespace, Result, namespace_for

__all__ = ["cond", "foreach", "while_loop"]


def ungrouped(tree: object) -> Any:
    """`tree` with each Symbol of several outputs as a list of them."""
    return map_tree(lambda x: list(x) if is_facade(x) and x._namespace.symbolic and len(x) != 1 else x, tree)


def _arrays(tree: object) -> tuple[list[Facade], object]:
    return flatten(ungrouped(tree), is_facade)


def _is_traced(namespace: Namespace, arrays: Sequence[Facade]) -> bool:
    return (
        namespace.symbolic
        or tracing.trace is not None
        or not all(isinstance(x._handle, Tensor) for x in arrays)
    )


def _handles(arrays: Sequence[Facade]) -> list[Any]:
    return [each._handle for each in arrays]


def _values(arrays: Sequence[Facade]) -> list[Value]:
    return [value_of(each._handle) for each in arrays]


def _placeholders(op: Op, arrays: Sequence[Facade], namespace: Namespace) -> list[Facade]:
    nodes = [add_named_node(op, [value], f"{value.node.name}_step") for value in _values(arrays)]
    return _wrapped([Value(node) for node in nodes], arrays, namespace)


def _wrapped(values: Sequence[Value], like: Sequence[Facade], namespace: Namespace) -> list[Facade]:
    symbolic = namespace.symbolic or any(each._namespace.symbolic for each in like)
    return [namespace_for(symbolic, x._namespace.numpy).wrap(Traced(value)) for value, x in zip(values, like)]


def _stacked(steps: Sequence[object], pad_to: int = 0) -> object:
    flat = [_arrays(step) for step in steps]
    columns = []
    for column in zip(*(arrays for arrays, _ in flat)):
        space = column[0]._namespace
        padding = [space.call("zeros_like", column[0])] * (pad_to - len(column)) if pad_to else []
        columns.append(space.call("stack", *column, *padding))
    return unflatten(flat[0][1], columns)


def _same_count(before: Sequence[Facade], after: Sequence[Facade], what: str) -> None:
    if len(before) != len(after):
        raise BadArgument(f"{what} must be as many: there are {len(before)} and {len(after)}")


def _pair(result: object, who: str) -> Sequence[object]:
    if not isinstance(result, list | tuple) or len(result) != 2:
        raise BadArgument(f"{who} must return two things, its outputs and its new states; either may be []")
    return result


def foreach(
    namespace: Namespace,
    body: Callable[..., object],
    data: object,
    init_states: object,
    name: str = "foreach",
) -> tuple[Any, Any]:
    """Run `body(step, states) -> (outputs, states)` along the first axis of `data`.

    Returns the stacked outputs and the final states.
    """
    (sequences, data_tree), (states, state_tree) = _arrays(data), _arrays(init_states)
    if not sequences:
        raise BadArgument("foreach needs at least one array to loop over")
    if not _is_traced(namespace, sequences + states):
        if len({len(each) for each in sequences}) > 1 or len(sequences[0]) == 0:
            raise ShapeConflict(f"foreach needs one positive length, and got {[len(x) for x in sequences]}")
        steps = []
        for step in zip(*sequences):
            outputs, init_states = _pair(body(unflatten(data_tree, step), init_states), "the body of foreach")
            steps.append(outputs)
        return _stacked(steps), init_states

    legacy, outer = not sequences[0]._namespace.numpy, _values(sequences + states)
    with Bodies().tracing() as bodies:
        slices = _placeholders(LoopSlice(legacy=legacy), sequences, namespace)
        carried = _placeholders(LoopState(), states, namespace)
        placeholders = _values(slices + carried)
        sharing = LoopSharing(_handles(sequences), _handles(slices), _handles(states), _handles(carried))
        results = body(unflatten(data_tree, slices), unflatten(state_tree, carried))
    (outputs, output_tree), (finals, final_tree) = map(_arrays, _pair(results, "the body of foreach"))
    _same_count(states, finals, "the states that the body of foreach takes and returns")
    graphs, captured = bodies.cut([_values(outputs + finals)], placeholders)
    op = Foreach(graphs=graphs, num_data=len(sequences), num_out_data=len(outputs), legacy=legacy)
    made = _wrapped(add_node(op, outer + captured).outputs, outputs + finals, namespace)
    sharing.settle(_handles(outputs), _handles(finals), _handles(made[len(outputs) :]), captured)
    return unflatten(output_tree, made), unflatten(final_tree, made[len(outputs) :])


def while_loop(
    namespace: Namespace,
    cond: Callable[..., object],
    func: Callable[..., object],
    loop_vars: object,
    max_iterations: int | None = None,
    name: str = "while_loop",
) -> tuple[Any, Any]:
    """Run `func(*variables) -> (outputs, variables)` while `cond(*variables)` holds.

    Returns the outputs, stacked and padded with zeros to `max_iterations`, and the final variables.
    """
    if max_iterations is None:
        raise BadArgument("while_loop needs max_iterations")
    variables, tree = _arrays(loop_vars)
    if not variables:
        raise BadArgument("while_loop needs at least one array among its loop_vars")

    def arguments(arrays: Sequence[Facade]) -> Sequence[object]:
        given = unflatten(tree, arrays)
        return given if isinstance(given, list | tuple) else [given]

    def step(arrays: Sequence[Facade]) -> tuple[object, list[Facade]]:
        outputs, changed = _pair(func(*arguments(arrays)), "the func of while_loop")
        _same_count(
            variables, new := _arrays(changed)[0], "the variables that while_loop's func takes and returns"
        )
        return [] if outputs is None else outputs, new

    if not _is_traced(namespace, variables):
        steps: list[object] = []
        while len(steps) < max_iterations and cond(*arguments(variables)):
            outputs, variables = step(variables)
            steps.append(outputs)
        return _stacked(steps, max_iterations) if steps else [], unflatten(tree, variables)

    outer = _values(variables)
    with Bodies().tracing() as bodies:
        carried = _placeholders(LoopState(), variables, namespace)
        sharing = LoopSharing([], [], _handles(variables), _handles(carried))
        placeholders, condition = _values(carried), cond(*arguments(carried))
        if not is_facade(condition):
            raise BadArgument(f"the cond of a traced while_loop must return an array, not {condition!r}")
        emitted, finals = step(carried)
    outputs, output_tree = _arrays(emitted)
    graphs, captured = bodies.cut([_values([condition]), _values(outputs + finals)], placeholders)
    op = WhileLoop(
        graphs=graphs,
        max_iterations=max_iterations,
        num_out_data=len(outputs),
        variables=tuple(range(len(outer))),
    )
    made = _wrapped(add_node(op, outer + captured).outputs, outputs + finals, namespace)
    sharing.settle(_handles(outputs), _handles(finals), _handles(made[len(outputs) :]), captured)
    return unflatten(output_tree, made), unflatten(tree, made[len(outputs) :])


def cond(
    namespace: Namespace,
    pred: Facade | Callable[..., Facade],
    then_func: Callable[..., Result],
    else_func: Callable[..., Result],
    inputs: object = None,
    name: str = "cond",
) -> Result:
    """The result of `then_func()` if the single element of `pred` is not zero, else of `else_func()`.

    In 2.0's form, `pred` is a function too, and all three take `inputs`.
    """
    if callable(pred) and not is_facade(pred):
        given = () if inputs is None else inputs if isinstance(inputs, list | tuple) else [inputs]
        return cond(namespace, pred(*given), lambda: then_func(*given), lambda: else_func(*given))
    if not is_facade(pred) or isinstance(current(pred._handle), Tensor):
        return then_func() if pred else else_func()
    condition = _values([pred])
    with Bodies().tracing() as bodies:
        (first, tree), (second, _) = _arrays(then_func()), _arrays(else_func())
    _same_count(first, second, "the outputs of the two branches of cond")
    graphs, captured = bodies.cut([condition, _values(first), _values(second)])
    made = _wrapped(add_node(Cond(graphs=graphs), captured).outputs, first, namespace)
    for returned in (first, second):
        seal_shared(_handles(made), _handles(returned))
    return unflatten(tree, made)
