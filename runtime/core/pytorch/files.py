"""Writing the two exported files: the Python source, and the weights as safetensors."""

from __future__ import annotations

import ast
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import Unsupported
from . import names, support
from .attributes import Path, spelled
from .classes import Classes
from .lines import Line
from .lint_rewrites import polished
from .members import FunctionClass, Layer, Member, Module, Weight
from .outline import Stored

_IMPORTS = (
    ("math", "import math"),
    ("Path", "from pathlib import Path"),
    ("", ""),
    ("torch", "import torch"),
    ("F", "import torch.nn.functional as F"),
    ("load_model", "from safetensors.torch import load_model"),
    ("nn", "from torch import nn"),
)
_LOAD = '''
def load(path=None):
    """The model in eval mode, with the weights at `path`: by default, those beside this file."""
    model = {0}()
    load_model(model, path or Path(__file__).with_suffix(".safetensors"))
    return model.eval()
'''
_LOAD_FROM = '''
def load(path):
    """The model in eval mode, with the weights at `path`. None were exported: `{0}()` has new ones."""
    model = {0}()
    load_model(model, path)
    return model.eval()
'''


@dataclass(frozen=True)
class Written:
    """The exported source, and where its weights and modules come from.

    `weights` has what each array of the state dict is taken from. A shared one is listed once.
    """

    source: str
    class_name: str
    class_count: int
    weights: dict[str, Weight | np.ndarray]
    paths: dict[Member, Path]

    def arrays(self) -> dict[str, np.ndarray]:
        found = {
            key: x.taken_from(x.stored.array) if isinstance(x, Weight) else x
            for key, x in self.weights.items()
        }
        return {key: np.require(array, requirements="C") for key, array in found.items()}

    def safetensors(self) -> bytes:
        """Its metadata has the name that each array had in MXNet."""
        from safetensors.numpy import save

        origins = {
            key: ascii(x.stored.name)[1:-1] for key, x in self.weights.items() if isinstance(x, Weight)
        }
        return save(self.arrays(), {**origins, "format": "pt", "producer": "hybridviz"})


def written(root: Module, functions: Mapping[FunctionClass, str], has_weights: bool) -> Written:
    paths, ties = _first_places(root)
    closing = [f"{_text(root, path)} = {_text(root, first)}" for path, first in ties]
    closing += [
        f"{_text(root, path)}.requires_grad_(False)" for path in _largest(root, (), paths, _is_frozen)
    ]
    closing += [
        f"hold_statistics({_text(root, path)})" for path in _largest(root, (), paths, lambda x: x.is_held)
    ]
    classes = Classes(root, closing, list(functions.values()))
    called = names.words_in("\n".join(classes.sources))
    sources = [*(each.source(name) for each, name in functions.items() if name in called), *classes.sources]
    body = (
        polished("\n".join(sources))
        + "\n"
        + (_LOAD if has_weights else _LOAD_FROM).format(classes.names[root])
    )
    mentioned = support.names_in(ast.parse(body))
    helpers = support.needed_by(mentioned)
    mentioned = mentioned.union(*(each.names for each in helpers))
    imports = "\n".join(line for name, line in _IMPORTS if not name or name in mentioned)
    docstring = f'"""{classes.names[root]}, exported from MXNet by hybridviz."""'
    source = "\n\n".join([docstring, imports, *(each.source for each in helpers), body])
    return Written(_formatted(source), classes.names[root], len(classes.sources), _weights(paths), paths)


def _text(root: Module, path: Path) -> str:
    return Line(tuple(spelled(root, path))).text()  # type: ignore[arg-type]


def _key(member: Member) -> object:
    """Several traces may each have their own record of one array."""
    if isinstance(member, Weight) and not member.stored.is_constant:
        return member.stored.value, member.start, member.shape
    return member


def _first_places(root: Module) -> tuple[dict[Member, Path], list[tuple[Path, Path]]]:
    """Where each member first is, and each other place that is to be tied to that."""
    firsts: dict[object, Path] = {}
    paths, ties, skipped = {}, [], None
    for path, member in root.walk():
        if skipped is not None and path[: len(skipped)] == skipped:
            continue
        if (first := firsts.setdefault(_key(member), path)) == path:
            paths[member] = path
        elif any(_weights_in(member)):
            ties.append((skipped := path, first))
    return paths, ties


def _weights_in(member: Member) -> Iterator[Weight]:
    if isinstance(member, Module):
        yield from (each for _, each in member.walk() if isinstance(each, Weight))
    elif isinstance(member, Layer):
        yield from (each for each in member.weights.values() if isinstance(each, Weight))
    else:
        yield member


def _is_frozen(stored: Stored) -> bool | None:
    return None if stored.role == "buffer" else stored.role == "frozen"


def _largest(
    member: Member, path: Path, paths: dict[Member, Path], test: Callable[[Stored], bool | None]
) -> Iterator[Path]:
    """The largest parts in which `test` holds for each array that it applies to."""
    answers = {test(each.stored) for each in _weights_in(member)}
    if True not in answers or paths.get(member, ()) != path:
        return
    if False not in answers:
        yield path
    elif not isinstance(member, Weight):
        for key, each in (member.members if isinstance(member, Module) else member.weights).items():
            yield from () if isinstance(each, np.ndarray) else _largest(each, (*path, key), paths, test)


def _weights(paths: dict[Member, Path]) -> dict[str, Weight | np.ndarray]:
    found: dict[str, Weight | np.ndarray] = {}
    for member, path in paths.items():
        if isinstance(member, Weight):
            found[".".join(path)] = member
        elif isinstance(member, Layer):
            found |= {
                ".".join((*path, key)): x for key, x in member.weights.items() if isinstance(x, np.ndarray)
            }
    return found


def _formatted(source: str) -> str:
    options = ["--isolated", "--no-cache", "--config", "format.skip-magic-trailing-comma=true"]
    command: Sequence[str] = [sys.executable, "-P", "-m", "ruff", "format", *options, "-"]
    done = subprocess.run(command, input=source, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise Unsupported(f"ruff could not format the source: {done.stderr.strip()}")
    return done.stdout
