"""Running exported source in PyTorch, beside our own runtime: outputs, gradients, and where they part."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import importlib.util
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import autograd
from ..core.devices import CPU
from ..core.eager.tensor import Tensor
from ..core.errors import MXNetError
from ..core.execute.run import program_for
from ..core.export.axes import Axis, resized
from ..core.export.loss_heads import with_true_derivatives
from ..core.export.model import Model
from ..core.export.refusals import place
from ..core.ir.graph import Graph, Value
from ..core.passes.specialize import specialize
from ..core.pytorch.files import Written
from ..core.pytorch.members import Weight
from ..core.trace.trees import leaves_of, unflatten
from ..frontend.namespace import ND
from .comparing import Difference, difference, settled
from .sources import Arrays, Source, run_graph, tensors_for

if TYPE_CHECKING:
    from .to_pytorch import Translation

# One ReLU that rounds to the other side of zero moves every gradient before it by up to a percent.
GRADIENT_TOLERANCE = 0.02
torch: Any = importlib.import_module("torch")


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
) -> dict[str, Any]:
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
    disagrees = any((each.relative if each.settled is None else each.settled) > tolerance for each in found)
    return report | {
        "differences": list(map(dataclasses.asdict, found)),
        "disagrees": disagrees or check.gradients_disagree,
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


def _arrays(result: Any) -> list[np.ndarray]:
    return [each.detach().numpy() for each in _tensors(result)]


def _tensors(result: Any) -> list[Any]:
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
                ours = source.run(feeds := main.feeds(other))
            except Exception:  # The model is the user's code, and values may not suit new sizes.
                untried += ["axis {1} of {0}".format(*chosen[0][0][0])] * (len(chosen) == 1)
                continue
            found.append(self._compared(source, feeds, ours))
            if chosen is changes:
                break
        return found, untried

    def _run(self, module: Any, feeds: Arrays) -> Any:
        skeleton = [each.skeleton for each in self._main.outline.parameters]
        try:
            return module(*unflatten(skeleton, [torch.from_numpy(np.array(each)) for each in feeds.values()]))
        except Exception as error:
            raise PyTorchFailed(f"{type(error).__name__}: {error}") from None

    def _compared(self, source: Source, feeds: Arrays, ours: list[np.ndarray] | None = None) -> Difference:
        model, shapes = source.model, {name: array.shape for name, array in feeds.items()}
        ours, result = source.run(feeds) if ours is None else ours, self._run(self._module, feeds)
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

    def _first_to_part(self, feeds: Arrays) -> str:
        model, seen, hooks = self._main.source.model, defaultdict(list), []
        paths = {
            member: ".".join(path)
            for member, path in self._written.paths.items()
            if not isinstance(member, Weight)
        }
        for member, path in paths.items():
            note = functools.partial(
                lambda calls, module, inputs, out: calls.append(_arrays(out)), seen[member]
            )
            hooks.append(self._module.get_submodule(path).register_forward_hook(note))
        self._run(self._module, feeds)
        for hook in hooks:
            hook.remove()
        probes, outer = self._main.program.probes, set(Graph(model.outputs).nodes)
        values = list(
            {value: None for probe in probes for value in probe.values if value and value.node in outer}
        )
        ours = (
            dict(zip(values, run_graph(dataclasses.replace(model, outputs=values), feeds))) if values else {}
        )
        counts = {
            member: sum(probe.member is member for probe in probes) == len(calls)
            for member, calls in seen.items()
        }
        last = "before any layer"
        for probe in (each for each in probes if counts.get(each.member)):
            for value, theirs in zip(probe.values, seen[probe.member].pop(0)):
                if value in ours and difference({}, [""], [ours[value]], [theirs]).relative > self._tolerance:
                    kind = type(self._module.get_submodule(paths[probe.member])).__name__
                    return f"The first layer to part is {paths[probe.member]} ({kind}){place(value.node.site)}; they agree {last}."
            last = f"up to {paths[probe.member]}"
        return f"They part in {self._written.class_name}.forward itself; they agree {last}."

    def _gradients(self, model: Model, feeds: Arrays, result: Any) -> str:
        """Of a seeded mix of the outputs, for each trained weight."""
        trained = {
            key: x
            for key, x in self._written.weights.items()
            if isinstance(x, Weight) and x.stored.role == "trained"
        }
        outputs, random = _tensors(result), np.random.default_rng(0)
        heads = {
            at: random.standard_normal(x.shape).astype(x.detach().numpy().dtype)
            for at, x in enumerate(outputs)
            if x.requires_grad
        }
        if not trained or not any(each.is_floating_point() for each in outputs):
            return "There are no gradients to compare."
        try:
            ours = _our_gradients(
                model, feeds, {each.stored.value for each in trained.values()}, heads or None
            )
        except Exception as error:  # A hand-written gradient is the user's code.
            return f"Gradients were not compared, as our own backward pass failed: {error}"
        self._module.zero_grad()
        try:
            torch.autograd.backward(
                [outputs[at] for at in heads], [torch.from_numpy(np.asarray(x)) for x in heads.values()]
            )
        except RuntimeError as error:
            raise PyTorchFailed(f"in its backward pass, {error}") from None
        pairs = {
            key: (x.taken_from(ours[x.stored.value]), self._module.get_parameter(key).grad)
            for key, x in trained.items()
            if x.stored.value in ours
        }
        gaps = dict(_relative_gaps(pairs))
        if not any(gaps.values()) and not any(own.any() for own, _ in pairs.values()):
            return "Every gradient is zero for these inputs, in both."
        limit, largest = max(GRADIENT_TOLERANCE, 10 * self._tolerance), max(gaps.values(), default=0)
        if largest <= limit:
            return f"The gradients of {len(gaps)} weights differ by at most {largest:.2g} relative."
        self.gradients_disagree = True
        last = [key for key, gap in gaps.items() if not gap <= limit][-1]
        return f"The GRADIENTS differ by {largest:.2g} relative, more than {limit:g}. From the output back, first for {last}."


def _our_gradients(
    model: Model, feeds: Arrays, wanted: set[Value], heads: Mapping[int, np.ndarray] | None
) -> dict[Value, np.ndarray]:
    """`heads` has a gradient by the place of its output. Without any, every float output gets ones."""
    with model.aside():
        scope = model.solve({name: array.shape for name, array in feeds.items()})
        graph = with_true_derivatives(specialize(Graph(model.outputs), scope))
        tensors = tensors_for(
            graph, scope, model.arrays | {model.inputs[name]: x for name, x in feeds.items()}
        )
        leaves = {value: ND.wrap(tensor) for value, tensor in zip(graph.inputs, tensors) if value in wanted}
        for each in leaves.values():
            each.attach_grad()
        with autograd.record(train_mode=False):
            given = [
                leaves[value]._handle if value in leaves else x for value, x in zip(graph.inputs, tensors)
            ]
            outputs = program_for(graph).run(given, CPU)
        heads = heads or {
            at: np.ones(x.shape, x.dtype) for at, x in enumerate(outputs) if x.dtype.kind == "f"
        }
        if taped := {at: head for at, head in heads.items() if outputs[at].source is not None}:
            seeds = [ND.wrap(Tensor.from_host(each, CPU)) for each in taped.values()]
            autograd.backward([ND.wrap(outputs[at]) for at in taped], seeds, train_mode=False)
        return {value: each.grad.asnumpy() for value, each in leaves.items()}


def _relative_gaps(pairs: Mapping[str, tuple[np.ndarray, Any]]) -> Iterator[tuple[str, float]]:
    """A gradient that is zero but for rounding is measured against the others."""

    def size(array: np.ndarray) -> float:
        return float(np.sqrt(np.mean(np.square(array, dtype="float64")))) if array.size else 0.0

    floor = 1e-3 * max((size(ours[np.isfinite(ours)]) for ours, _ in pairs.values()), default=0)
    for key, (ours, grad) in pairs.items():
        theirs = np.zeros_like(ours) if grad is None else grad.to_dense().numpy()
        finite = np.isfinite(ours)
        gap = size(ours[finite] - theirs[finite]) / (max(size(ours[finite]), floor) or 1)
        yield key, gap if np.isfinite(gap) else np.inf
