from tests.ops.table import case, floats


def rnn(mode, gates, layers=1, directions=1, projection=None, function="F.RNN", **options):
    """Three steps of a batch of 2, with 2 features and 2 units."""
    width, rows = projection or 2, gates * 2
    sources = [2] + [width * directions] * (layers - 1)
    count = directions * sum(rows * (each + width + 2) + 2 * (projection or 0) for each in sources)
    states = [(layers * directions, 2, width)] + [(layers * directions, 2, 2)] * (mode == "lstm")
    settings = f"state_size=2, num_layers={layers}, mode='{mode}', state_outputs=True"
    settings += ", bidirectional=True" * (directions == 2) + f", projection_size={projection}" * bool(
        projection
    )
    call = f"{function}({', '.join('abcd'[: 2 + len(states)])}, {settings})"
    return case(
        call, (3, 2, 2), floats((count,), -1, 1), *states, infers="a b c d", **{"train": True} | options
    )


CASES = [
    rnn("rnn_relu", 1),
    rnn("rnn_tanh", 1, layers=2, directions=2),
    rnn("gru", 3),
    rnn("gru", 3, layers=2, directions=2),
    rnn("lstm", 4, function="npx.rnn"),
    rnn("lstm", 4, layers=2, directions=2),
    rnn("lstm", 4, projection=1, train=False, grad="numeric"),
    case("F._internal._rnn_param_concat(a, b, dim=0)", (3,), (2,), infers="a b"),
]
