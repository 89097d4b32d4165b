"""How long 10,000 nodes take to partition: `python benchmarks/partition.py`.

The figure is the least CPU time of several runs, for forming the regions of a graph whose types are known.
`fuse` only spells MXNet's regions here; what it fuses is decided later, by the compiler.
It exits 1 if one is over the limit.
"""

from __future__ import annotations

import functools
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parent.parent))

import runtime as mx  # noqa: E402
from runtime.core.backends import backend_named  # noqa: E402
from runtime.core.passes.partition import partition  # noqa: E402
from runtime.core.shapes.scope import Scope, solve  # noqa: E402

NODES, LIMIT, RUNS = 10_000, 0.2, 5


@mx.partition.backend("own")
class Own:
    def judge(self, node: Any) -> Any:
        if node.op in ("BatchNorm", "_image_adjust_lighting"):
            return mx.partition.reject("unsupported")
        return mx.partition.accept()

    def compile(self, region: Any) -> Any:
        return print


def residual() -> Any:
    """Blocks of convolution, batch norm, addition and activation."""
    x = mx.sym.var("data", shape=(1, 8, 4, 4), dtype="float32")
    for _ in range(NODES // 4):
        x = mx.sym.relu(x + mx.sym.BatchNorm(mx.sym.Convolution(x, kernel=(1, 1), num_filter=8)))
    return x


def tangled() -> Any:
    """Each node also reads one of the last fifty. No backend takes one in ten."""
    chance, values = random.Random(0), [mx.sym.var("data", shape=(4, 8, 3), dtype="float32")]
    unsupported = functools.partial(mx.sym.image.adjust_lighting, alpha=(0, 0, 0))
    for _ in range(NODES):
        if (kind := chance.random()) < 0.4:
            values.append((unsupported if kind < 0.1 else mx.sym.tanh)(values[-1]))
        else:
            values.append(values[-1] * chance.choice(values[-50:]))
    return values[-1]


def measure(build: Callable[[], Any], backend: str) -> tuple[float, int]:
    symbol, times = build(), []
    types = solve(symbol._graph, {}, Scope()).types
    for _ in range(RUNS):
        graph, start = symbol._graph, time.process_time()
        result = partition(graph, backend_named(backend), types=types)
        times.append(time.process_time() - start)
    return min(times), sum(bool(node.op.subgraphs) for node in result.nodes)


def main() -> int:
    worst = 0.0
    print(f"{'graph':10}{'backend':13}{'regions':>8}{'seconds':>9}")
    for build in (residual, tangled):
        for backend in sys.argv[1:] or ("fuse", "onnxruntime", "own"):
            seconds, regions = measure(build, backend)
            worst = max(worst, seconds)
            print(f"{build.__name__:10}{backend:13}{regions:8}{seconds:9.3f}")
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
