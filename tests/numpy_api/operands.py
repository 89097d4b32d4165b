"""The expressions in expressions.txt, and the arrays that they name. Real MXNet imports this too."""

import re
from pathlib import Path

import numpy as np


def _wave(*shape, phase=1.0):
    return (0.9 * np.sin(1.7 * np.arange(np.prod(shape)) + phase)).reshape(shape).astype("float32")


OPERANDS = {
    "a": _wave(2, 3),
    "b": _wave(2, 3, phase=2.2),
    "p": _wave(2, 3, phase=0.4) + 1.2,
    "v": _wave(3, phase=3.0),
    "w": np.array([0.5, 1, 2, 4], "float32"),
    "m": _wave(3, 3) + np.diag([2, 3, 4]).astype("float32"),
    "t": _wave(2, 3, 4, phase=0.3),
    "s": np.array(1.5, "float32"),
    "z": np.zeros((0, 3), "float32"),
    "n": np.array([np.nan, np.inf, -np.inf, 1], "float32"),
    "i": np.array([[3, -2, 0], [7, 4, -5]], "int32"),
    "j": np.array([[1, 3, 2], [2, 1, 4]], "int32"),
    "k": np.array([[True, False, True], [False, False, True]]),
}
EXPRESSIONS = [
    line for line in Path(__file__).with_name("expressions.txt").read_text().splitlines() if line[0] != "#"
]


def names_in(expression):
    return sorted(set(re.findall(r"(?<![\w.\"])[a-z](?![\w=\"(])", expression)) & set(OPERANDS))


def listed(result):
    return list(result) if isinstance(result, (list, tuple)) else [result]


def evaluate(expression, numpy, npx, arrays):
    return listed(eval(expression, dict(zip(names_in(expression), arrays), np=numpy, npx=npx)))


def hosts_for(expression):
    """The operands. A block needs an input, so an expression without any is given one."""
    return [OPERANDS[name] for name in names_in(expression) or ["s"]]


def as_arrays(mx, hosts):
    return [mx.np.array(host, dtype=host.dtype) for host in hosts]


def as_block(mx, expression, style):
    """A hybridized block whose `style` method evaluates the expression, and counts its calls."""

    def forward(self, *arrays):
        self.calls += 1
        return evaluate(expression, mx.np, mx.npx, arrays)

    def hybrid_forward(self, F, *arrays):
        self.calls += 1
        return evaluate(expression, F.np, F.npx, arrays)

    block = type("Expression", (mx.gluon.HybridBlock,), {"calls": 0, style: locals()[style]})()
    block.hybridize()
    return block


def input_names(expression):
    count = len(hosts_for(expression))
    return ["data"] if count == 1 else [f"data{position}" for position in range(count)]


def is_determined(expression):
    """False for draws, and for decompositions whose signs or order are a matter of choice."""
    return not re.search(r"random\.|^np\.linalg\.(svd|qr|eig|eigh|eigvals)\(", expression)
