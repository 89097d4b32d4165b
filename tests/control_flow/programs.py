"""Small programs with control flow. Each takes F, a sequence of shape (3, 2) and a state of shape (2,)."""


def running_sum(F, x, s):
    return F.contrib.foreach(lambda row, total: (row * total, F.tanh(total + row)), x, s)


def several_of_each(F, x, s):
    def body(rows, states):
        return [rows[0] + states[0], rows[1] * states[1]], [states[1] * rows[0], states[0] - rows[1]]

    outputs, states = F.contrib.foreach(body, [x, F.exp(x)], [s, s * 2])
    return [*outputs, *states]


def without_states(F, x, s):
    return F.contrib.foreach(lambda row, _: (row * s, []), x, [])[0]


def without_outputs(F, x, s):
    return F.contrib.foreach(lambda row, total: ([], total * row), x, s)[1]


def repeated_output(F, x, s):
    def body(row, total):
        total = total + row
        return total, total

    return F.contrib.foreach(body, x, s)


def passes_inputs_on(F, x, s):
    return F.contrib.foreach(lambda row, state: (row, state), x, s)


def nested_loops(F, x, s):
    def outer(row, total):
        inner, last = F.contrib.foreach(lambda item, t: (item * t, t + item), row, F.sum(total))
        return F.reshape(inner, (-1,)) * s, F.broadcast_mul(total, last)

    return F.contrib.foreach(outer, x, s * 1)


def counting(F, x, s):
    def step(i, total):
        total = total * F.reshape(F.take(x, i), (-1,)) + s
        return total * 2, [i + 1, total]

    outputs, (count, total) = F.contrib.while_loop(lambda i, _: i < 2, step, [F.zeros(1), s * 1], 4)
    return F.slice_axis(outputs, axis=0, begin=0, end=2), count, total  # MXNet leaves the other rows unset.


def stops_at_the_limit(F, x, s):
    outputs, (last,) = F.contrib.while_loop(
        lambda v: F.sum(v) > -99, lambda v: (v * v, [v * F.sum(x, axis=0)]), [s], 3
    )
    return outputs, last


def first_branch(F, x, s):
    return F.contrib.cond(F.sum(s) > 0, lambda: F.sum(x, axis=0) * s, lambda: s * F.max(x, axis=0))


def second_branch(F, x, s):
    return F.contrib.cond(F.sum(s) < 0, lambda: [x * 2, s], lambda: [x, s * F.exp(s)])


def branch_in_loop(F, x, s):
    def body(row, total):
        total = F.contrib.cond(F.sum(row) > 1, lambda: total * row, lambda: total - row)
        return total * 2, total

    return F.contrib.foreach(body, x, s)


def branches_of_two_shapes(F, x, s):
    return [F.contrib.cond(F.sum(s) * sign > 0, lambda: x * 2, lambda: s * 3) + 1 for sign in (1, -1)]


def growing_variable(F, x, s):
    def step(i, grown):
        return [], [i + 1, F.concat(grown, grown * 2, dim=0)]

    return F.contrib.while_loop(lambda i, _: i < 2, step, [F.zeros(1), x * F.ones_like(x)], 5)[1][
        1
    ] + 1, s * 2


# MXNet cannot trace these two. It runs them eagerly.


def unused_state(F, x, s):
    return F.contrib.foreach(lambda row, _: (row * 2, row + s), x, s * 0)


def unused_data_and_variable(F, x, s):
    powers, last = F.contrib.foreach(lambda _, v: (v * v, v * 0.5), x, s)
    _, found = F.contrib.while_loop(
        lambda a, b: F.sum(b) < 9, lambda a, b: ([], [b * 1, b * 4]), [s, last], 5
    )
    return powers, *found, x * 2


PROGRAMS = {name: each for name, each in globals().items() if callable(each)}


def listed(result):
    return list(result) if isinstance(result, list | tuple) else [result]
