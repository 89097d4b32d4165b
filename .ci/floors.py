"""Prints pip constraints that pin each dependency, and those of the `onnx` extra, to its lowest version.

PyTorch and CuPy are left out: the floor of one is a download of gigabytes, and the other needs a GPU.
"""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in map(Requirement, project["dependencies"] + project["optional-dependencies"]["onnx"]):
    floors = [each.version for each in requirement.specifier if each.operator == ">="]
    if not floors:
        raise SystemExit(f"pyproject.toml gives {requirement.name} no floor")
    requirement.specifier = SpecifierSet(f"=={floors[0]}")
    print(requirement)
