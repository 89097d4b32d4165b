"""Blame on mistakes that are planted in whole programs does not fall."""

import json
import os
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).parents[2]
BLAMED = 28  # Raise it when the rules gain.


def test_the_score_on_a_fixed_seed_holds():
    line = [sys.executable, PROJECT / "benchmarks/planted/whole.py", "--seed=0", "--per-kind=4", "--json"]
    done = subprocess.run(line, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(PROJECT)})
    assert done.returncode == 0, done.stderr
    scores = json.loads(done.stdout)
    assert scores["all"]["crashed"] == 40
    assert scores["all"]["blamed"] >= BLAMED, scores
