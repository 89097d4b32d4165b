"""Record `scenarios.py` from real MXNet: run this once with a Python that has 1.9.1, and once with 2.0."""

import contextlib
import json
import tempfile
from pathlib import Path

import mxnet as mx
from scenarios import SCENARIOS, is_two

dialect = "2.0" if is_two(mx) else "1.9"
target, lines = Path(__file__).resolve().with_name(f"recorded-{dialect}.json"), []
for name, (function, dialects) in SCENARIOS.items():
    if dialect in dialects:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), mx.name.NameManager():
            lines.append(f"{json.dumps(name)}: {json.dumps(function(mx))}")
target.write_text("{\n" + ",\n".join(lines) + "\n}\n")
