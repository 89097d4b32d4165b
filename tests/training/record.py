"""Record real MXNet's results for `scenarios.py`. Run it with MXNet 1.9.1, and again with 2.0.0b1."""

import json
import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[2])

import mxnet as mx  # noqa: E402

from tests.training.scenarios import RESUMED, SCENARIOS, half_way  # noqa: E402

if __name__ == "__main__":
    version, lines = mx.__version__[:3], []
    for name, run in SCENARIOS[version].items():
        try:
            lines.append(json.dumps([name, run(mx)], separators=(",", ":")) + "\n")
        except Exception as error:
            print(f"FAILED {name}: {type(error).__name__}: {str(error).strip()[-200:]}")
    folder = Path(__file__).parent / "recorded"
    (folder / f"{version}.jsonl").write_text("".join(lines))
    for name in RESUMED:
        half_way(mx, name)[1].save_states(str(folder / f"{name}-{version}.states"))
