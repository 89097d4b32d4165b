"""Running exported source in PyTorch, and comparing its outputs and gradients with our own."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import importlib.util
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import MXNetError
from ..core.export.axes import Axis, resized
from ..core.export.model import Model
from ..core.export.refusals import place
from ..core.ir.graph import Graph
from ..core.pytorch.files import Written
from ..core.pytorch.members import Member, Weight
from ..core.trace.pytrees import leaves_of, unflatten
from .comparing import Difference, difference, reported, settled
from .gradients import GRADIENT_TOLERANCE, judged_gradients, our_gradients
from .sources import Arrays, Source, run_graph
from .translation import Translation

torch = importlib.import_module("torch")


class PyTorchFailed(Exception):
    """The exported source raised."""


def loaded(written: Written, weights: bytes) -> Any:
    """The model, through the files' own `load`."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "exported.safetensors")
        file.write_bytes(weights)
        namespace: dict[str, Any] = {"__name__": "exported"}
        try:
            exec(compile(written.source, "<the exported source>", "exec"), namespace)
            return namespace["load"](file)
        except Exception as error:
            raise PyTorchFailed(f"{type(error).__name__}: {error}") from None


def comparison(
    main: Translation,
    training: Translation | None,
    written: Written,
    weights: bytes,
    followed: Sequence[tuple[Sequence[Axis], int]],
    tolerance: float,
) -> dict[str, object]:
    report = {"runtime": torch.__version__, "tolerance": tolerance, "is_graph": main.source.is_graph}
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            check = _Check(main, written, loaded(written, weights), tolerance)
            found, untried = check.at_several_sizes(followed)
            found += [check.of_training_branch(training)] if training else []
    except PyTorchFailed as error:
        return report | {"not_run": f"PyTorch cannot run it: {error}", "disagrees": True}
    except MXNetError as error:
        return report | {"not_run": f"our own run failed: {error}", "disagrees": True}
    return report | {
        **reported(found, tolerance),
        **({"disagrees": True} if check.gradients_disagree else {}),
        "untried": untried,
        "is_random": check.is_random,
    }


def _draws(graph: Graph) -> bool:
    return any(
        (node.op.is_random and not node.op.reads_train_mode)
        or getattr(node.op, "mode", "") == "always"
        or any(map(_draws, node.op.subgraphs))
        for node in graph.nodes
    )


def _our_results(source: Source, feeds: Arrays) -> list[np.ndarray]:
    """A block that changes its own state is run as its graph, which leaves that as it was exported."""
    return run_graph(source.model, feeds) if source.trace and source.trace.updates else source.run(feeds)


def _arrays(result: object) -> list[np.ndarray]:
    return [each.detach().numpy() for each in _tensors(result)]


def _tensors(result: object) -> list[Any]:
    return [leaf for leaf in leaves_of(result) if isinstance(leaf, torch.Tensor)]


class _Check:
    def __init__(self, main: Translation, written: Written, module: Any, tolerance: float) -> None:
        self._main, self._written, self._module, self._tolerance = main, written, module, tolerance
        functions = [each for each in main.outline.functions.values() if not isinstance(each, str)]
        self.is_random = any(map(_draws, (Graph(main.source.model.outputs), *(x.forward for x in functions))))
        self.gradients_disagree = False

    def at_several_sizes(
        self, followed: Sequence[tuple[Sequence[Axis], int]]
    ) -> tuple[list[Difference], list[str]]:
        """The example's; then with every free axis changed or, if we cannot run that, each alone."""
        main, shapes = self._main, self._main.source.model.shapes
        changes = [*((group.axes, group.other) for group in main.groups), *followed]
        found, untried = [self._compared(main.source, main.feeds(shapes))], []
        for chosen in (
            [changes, *([each] for each in changes[: len(changes) * (len(changes) > 1)])] if changes else []
        ):
            other = resized(shapes, {axis: size for axes, size in chosen for axis in axes})
            try:
                source = (
                    main.retraced(other, None) if any(each in followed for each in chosen) else main.source
                )
                ours = _our_results(source, feeds := main.feeds(other))
            except Exception:  # The model is the user's code, and values may not suit new sizes.
                untried += ["axis {1} of {0}".format(*chosen[0][0][0])] * (len(chosen) == 1)
                continue
            found.append(self._compared(source, feeds, ours))
            if chosen is changes:
                break
        return found, untried

    def _run(self, module: Any, feeds: Arrays) -> object:
        skeleton = [each.skeleton for each in self._main.outline.parameters]
        buffers = [(each, dict(each.named_buffers(recurse=False))) for each in module.modules()]
        try:
            return module(*unflatten(skeleton, [torch.from_numpy(np.array(each)) for each in feeds.values()]))
        except Exception as error:
            raise PyTorchFailed(f"{type(error).__name__}: {error}") from None
        finally:
            for each, held in buffers:
                for name, buffer in held.items():
                    setattr(each, name, buffer)

    def _compared(self, source: Source, feeds: Arrays, ours: list[np.ndarray] | None = None) -> Difference:
        model, shapes = source.model, {name: array.shape for name, array in feeds.items()}
        ours, result = _our_results(source, feeds) if ours is None else ours, self._run(self._module, feeds)
        found = difference(
            shapes, [value.name for value in model.outputs], ours, _arrays(result), self.is_random
        )
        if found.relative <= self._tolerance:
            return dataclasses.replace(
                found, remarks=() if self.is_random else (self._gradients(model, feeds, result),)
            )
        if source is not self._main.source:
            return found
        arrays = {model.inputs[name]: array for name, array in feeds.items()}
        found = dataclasses.replace(
            found, settled=settled(model, shapes, arrays, functools.partial(self._opened, feeds))
        )
        is_tie = found.settled is not None and found.settled <= self._tolerance
        return found if is_tie else dataclasses.replace(found, remarks=(self._first_to_part(feeds),))

    def _opened(self, feeds: Arrays, model: Model) -> list[np.ndarray]:
        written = self._main.written_for(model)
        return _arrays(self._run(loaded(written, written.safetensors()), feeds))

    def of_training_branch(self, training: Translation) -> Difference:
        """Only the source's own classes are put in training mode, so dropout and batch norms stay quiet."""
        model, feeds = training.source.model, training.feeds(training.source.model.shapes)
        for each in self._module.modules():
            each.training = type(each).forward.__module__ == "exported"
        is_noisy = _draws(Graph(model.outputs)) or bool(
            re.search(r"(?<!if )(?<!not )self\.training", self._written.source)
        )
        is_noisy |= bool(training.outline.functions)  # Ours would run those as in inference.
        theirs = _arrays(self._run(self._module, feeds))
        found = difference(
            model.shapes, [x.name for x in model.outputs], run_graph(model, feeds), theirs, is_noisy
        )
        return dataclasses.replace(
            found, remarks=("That is the training branch" + ", by shapes alone" * is_noisy + ".",)
        )

    def _seen_by_member(self, feeds: Arrays) -> dict[Member, list[list[np.ndarray]]]:
        """What each layer and module gave, call by call."""
        seen: dict[Member, list[list[np.ndarray]]] = {}
        with ExitStack() as hooks:
            for member, path in self._written.paths.items():
                if not isinstance(member, Weight):
                    note = functools.partial(_note_output, seen.setdefault(member, []))
                    hooks.enter_context(
                        self._module.get_submodule(".".join(path)).register_forward_hook(note)
                    )
            self._run(self._module, feeds)
        return seen

    def _first_to_part(self, feeds: Arrays) -> str:
        model, seen = self._main.source.model, self._seen_by_member(feeds)
        counts, outer = (
            Counter(each.member for each in self._main.program.probes),
            set(Graph(model.outputs).nodes),
        )
        # One that is also called in a loop of the graph cannot be matched up call by call.
        probes = [x for x in self._main.program.probes if counts[x.member] == len(seen.get(x.member, ()))]
        values = list(
            {value: None for probe in probes for value in probe.values if value and value.node in outer}
        )
        ours = (
            dict(zip(values, run_graph(dataclasses.replace(model, outputs=values), feeds))) if values else {}
        )
        agreed = ""
        for probe in probes:
            path = ".".join(self._written.paths[probe.member])
            for value, theirs in zip(probe.values, seen[probe.member].pop(0)):
                if value in ours and difference({}, [""], [ours[value]], [theirs]).relative > self._tolerance:
                    kind = type(self._module.get_submodule(path)).__name__
                    return f"The first layer to part is {path} ({kind}){place(value.node.site)}{agreed}."
            agreed = f"; they agree up to {path}"
        return f"They part in {self._written.class_name}.forward itself{agreed}."

    def _gradients(self, model: Model, feeds: Arrays, result: object) -> str:
        """Of a seeded mix of the outputs, for each trained weight."""
        weights = self._written.weights.items()
        trained = {key: x for key, x in weights if isinstance(x, Weight) and x.stored.role == "trained"}
        outputs, random = _tensors(result), np.random.default_rng(0)
        floats = {at: x for at, x in enumerate(_arrays(result)) if x.dtype.kind == "f"}
        heads = {at: np.asarray(random.standard_normal(x.shape), x.dtype) for at, x in floats.items()}
        if not (trained and heads):
            return "There are no gradients to compare."
        try:
            ours = our_gradients(model, feeds, {each.stored.value for each in trained.values()}, heads)
        except Exception as error:  # A hand-written gradient is the user's code.
            return f"Gradients were not compared, as our own backward pass failed: {error}"
        self._module.zero_grad()
        reached = [at for at in heads if outputs[at].requires_grad]
        try:
            torch.autograd.backward(
                [outputs[at] for at in reached], [torch.from_numpy(heads[at]) for at in reached]
            )
        except RuntimeError as error:
            raise PyTorchFailed(f"in its backward pass, {error}") from None
        pairs = {}
        for key, weight in trained.items():
            if weight.stored.value in ours:
                own, grad = weight.taken_from(ours[weight.stored.value]), self._module.get_parameter(key).grad
                pairs[key] = own, np.zeros_like(own) if grad is None else grad.to_dense().numpy()
        remark, agree = judged_gradients(pairs, max(GRADIENT_TOLERANCE, 10 * self._tolerance))
        self.gradients_disagree |= not agree
        return remark


def _note_output(calls: list[list[np.ndarray]], module: object, inputs: object, out: object) -> None:
    calls.append(_arrays(out))
