"""The names, arguments and flags that every later release must keep.

To pin more of MXNet's API, list its names with a Python that has MXNet, and hand them to one that has ours:

    python tests/compat/surface.py list | python -m tests.compat.surface add
"""

import functools
import inspect
import sys
from pathlib import Path

PINNED = Path(__file__).with_name("surface.txt")
MODULES = """contrib.amp contrib.quantization nd.sparse recordio
mx autograd callback context gluon gluon.contrib.nn gluon.contrib.rnn gluon.data
gluon.data.vision gluon.data.vision.transforms gluon.loss gluon.metric gluon.model_zoo.vision gluon.nn
gluon.rnn gluon.utils image init io kv lr_scheduler metric mod model nd nd.contrib nd.linalg nd.random np
np.linalg np.random npx onnx operator optimizer random rnn sym sym.contrib test_utils viz"""


def mxnet_names():
    """Each function and class, and the members that a class itself defines."""
    import mxnet

    for module in (f"mx.{each}".removesuffix(".mx") for each in MODULES.split()):
        for name, member in vars(find(module, {"mx": mxnet}) or object).items():
            if not name.startswith("_") and callable(member):
                yield f"{module}.{name}"
                if inspect.isclass(member) and member.__module__.startswith("mxnet"):
                    yield from (f"{module}.{name}.{key}" for key in vars(member) if not key.startswith("_"))


def find(name, roots):
    first, *rest = name.split(".")
    try:
        return functools.reduce(getattr, rest, roots[first])
    except AttributeError:
        return None


def our_roots():
    import hybridviz
    import runtime

    return {"mx": runtime, "hybridviz": hybridviz}


def arguments(member):
    """In order, with `*` before those that go by keyword only."""
    try:
        found = inspect.signature(member).parameters.values()
    except (TypeError, ValueError):
        return []
    positional = [each.name for each in found if each.kind <= each.POSITIONAL_OR_KEYWORD]
    keywords = [each.name for each in found if each.kind == each.KEYWORD_ONLY]
    return positional + ["*"] * bool(keywords) + keywords


def flags():
    import click

    from hybridviz.cli import main

    context = click.Context(main)
    commands = {name: main.get_command(context, name) for name in main.list_commands(context)}
    return {
        f"$ {name}": [
            flag for each in command.params for flag in each.opts + each.secondary_opts if "-" in flag
        ]
        for name, command in commands.items()
    }


def pinned():
    lines = (line.partition(":") for line in PINNED.read_text().splitlines())
    return {name: words.split() for name, _, words in lines}


def add(names):
    roots = our_roots()
    names += [f"hybridviz.{name}" for name in roots["hybridviz"].__all__] + ["mx.use_dialect"]
    names += [f"hybridviz.Run.{name}" for name in ("findings", "render", "report", "why")]
    names += [f"hybridviz.Finding.{name}" for name in ("as_json", "message")]
    found = {name: find(name, roots) for name in names}
    kept = {name: each for name, each in found.items() if each is not None}
    offered = {name: each for name, each in kept.items() if not (each.__doc__ or "").startswith("Left out")}
    # A method is pinned once, under the shortest of the names that lead to it.
    methods = [name for name in offered if inspect.isclass(offered.get(name.rpartition(".")[0]))]
    shortest = {id(offered[name]): name for name in sorted(methods, key=lambda name: (-len(name), name))}
    repeated = set(methods) - set(shortest.values())
    surface = {name: arguments(each) for name, each in offered.items() if name not in repeated}
    surface = pinned() | surface | flags()
    PINNED.write_text("".join(" ".join([f"{name}:", *surface[name]]) + "\n" for name in sorted(surface)))


if __name__ == "__main__":
    if sys.argv[1] == "list":
        print("\n".join(mxnet_names()))
    else:
        add(sys.stdin.read().split())
