import ast
import subprocess
import sys

import numpy as np
import pytest

from hybridviz.structure.for_export import grouping_of
from runtime.core import record
from runtime.exporting import sources
from runtime.exporting.to_pytorch import to_pytorch

torch = pytest.importorskip("torch")


class Export:
    """The two files of one export, and its report."""

    def __init__(self, source, folder, compares=True):
        self.file = folder / "model.py"
        request = {"output": str(self.file), "compares": compares, "tolerance": 1e-4}
        with record.paused():
            self.report, contents = to_pytorch(source, request, grouping_of)
        for path, content in contents.items():
            (folder / path).write_bytes(content)
        self.source = self.file.read_text()
        assert not self.report.get("disagrees"), f"{self.report}\n{self.source}"

    @property
    def classes(self):
        return [node.name for node in ast.parse(self.source).body if isinstance(node, ast.ClassDef)]

    def load(self):
        namespace = {"__name__": "model", "__file__": str(self.file)}
        exec(compile(self.source, self.file, "exec"), namespace)
        return namespace["load"]()

    def __call__(self, *arrays):
        return self.load()(*(torch.from_numpy(np.array(each)) for each in arrays))

    def lint(self):
        """What ruff has to say of it, with its default rules and those of this project."""
        rules = ["--extend-select", "E4,E7,F,W,I,B,UP,SIM,C4,RET,PIE"]
        runs = [["check", "--quiet", *rules], ["format", "--quiet", "--diff"]]
        command = [sys.executable, "-m", "ruff"]
        done = [
            subprocess.run([*command, *x, "--isolated", "--no-cache", self.file], capture_output=True)
            for x in runs
        ]
        return b"".join(each.stdout + each.stderr for each in done).decode()


@pytest.fixture
def exported(tmp_path):
    """Exports a block as called with these arguments, and fails unless PyTorch then agrees with us."""

    def export(block, *args, **kwargs):
        block(*args, **kwargs)
        return Export(sources.of_block(block, args, kwargs, for_training=True), tmp_path)

    return export
