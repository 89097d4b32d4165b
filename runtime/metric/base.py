"""`EvalMetric`, the registry of metrics, and the metrics made of other metrics, a function or a loss."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, SupportsFloat, TypeAlias, TypeGuard

import numpy
from numpy.typing import ArrayLike

from .. import registry
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument, Unsupported
from ..core.record import note_birth
from ..core.watch import data_watch
from ..frontend.array import Array

Names = Sequence[str] | None
Arrays: TypeAlias = Array | numpy.ndarray | Sequence[ArrayLike]
NameValues: TypeAlias = list[tuple[str, Any]]  # A value is a number or, for a score by class, an array.
MetricFunction: TypeAlias = Callable[
    [numpy.ndarray, numpy.ndarray], SupportsFloat | tuple[SupportsFloat, int]
]
MetricLike: TypeAlias = "str | EvalMetric | MetricFunction | Mapping[str, object] | Sequence[MetricLike]"


def on_host(array: ArrayLike) -> numpy.ndarray:
    return array.asnumpy() if isinstance(array, Array) else numpy.asarray(array)


def _has_value(array: object) -> TypeGuard[Array]:
    return isinstance(array, Array) and type(array._handle) is Tensor


def _wrapped(arrays: Arrays) -> Sequence[ArrayLike]:
    return [arrays] if isinstance(arrays, Array | numpy.ndarray) else arrays


def check_label_shapes(labels: Any, preds: Any, wrap: bool = False, shape: bool = False) -> tuple[Any, Any]:
    """Refuse unequal lengths or, with `shape`, shapes. With `wrap`, a lone array comes back in a list."""
    left, right = (labels.shape, preds.shape) if shape else (len(labels), len(preds))
    if left != right:
        measure = "shape" if shape else "length"
        raise BadArgument(f"the labels have the {measure} {left}, but the predictions have {right}")
    return (_wrapped(labels), _wrapped(preds)) if wrap else (labels, preds)


def pairs(labels: Arrays, preds: Arrays) -> Iterator[tuple[numpy.ndarray, numpy.ndarray]]:
    labels, preds = check_label_shapes(_wrapped(labels), _wrapped(preds))
    return zip(map(on_host, labels), map(on_host, preds))


def _name_values(name: object, value: object) -> NameValues:
    return list(zip(*(each if isinstance(each, list) else [each] for each in (name, value))))


class EvalMetric:
    """The base class of metrics: a running mean.

    A subclass defines `update`, which adds to `sum_metric` and `num_inst`. The global figures cover
    everything since `reset`; the local ones also start again at `reset_local`.

    Args:
        name: What the metric is reported as.
        output_names, label_names: The outputs and labels that `update_dict` reads; by default all.
        kwargs: Further settings, for `get_config` to list.
    """

    def __init__(
        self, name: object, output_names: Names = None, label_names: Names = None, **kwargs: object
    ) -> None:
        self.name: Any = str(name)
        self.output_names, self.label_names = output_names, label_names
        self._has_global_stats = kwargs.pop("has_global_stats", False)
        self._kwargs = kwargs
        note_birth(self)
        self.reset()

    def __str__(self) -> str:
        return f"EvalMetric: {dict(self.get_name_value())}"

    def get_config(self) -> dict[str, object]:
        """The arguments from which `create` makes this metric again."""
        names = {"name": self.name, "output_names": self.output_names, "label_names": self.label_names}
        return self._kwargs | {"metric": type(self).__name__} | names

    def update(self, labels: Arrays, preds: Arrays) -> None:
        """Take in a batch: lists of arrays, or one array of each."""
        labels, preds = check_label_shapes(_wrapped(labels), _wrapped(preds))
        if watch := data_watch():
            watch.metric_grew(self)
            for label, pred in zip(labels, preds):
                if _has_value(label) and _has_value(pred):
                    watch.measured(self, label._handle, pred._handle)
        for label, pred in zip(labels, preds):
            self._add(*self._measure(on_host(label), on_host(pred)))

    def _measure(self, label: numpy.ndarray, pred: numpy.ndarray) -> tuple[SupportsFloat, int]:
        """What one pair of arrays adds to the sum, and to the count."""
        raise NotImplementedError(f"{type(self).__name__} must define update")

    def _add(self, total: SupportsFloat, count: int) -> None:
        self.sum_metric += float(total)
        self.num_inst += count
        if self._has_global_stats and hasattr(self, "global_num_inst"):  # A subclass may replace `reset`.
            self.global_sum_metric += float(total)
            self.global_num_inst += count

    def update_dict(self, label: Mapping[str, ArrayLike], pred: Mapping[str, ArrayLike]) -> None:
        self.update(
            list(_chosen(label, self.label_names).values()), list(_chosen(pred, self.output_names).values())
        )

    def reset(self) -> None:
        self.sum_metric: Any = 0.0
        self.num_inst: Any = 0
        self.global_sum_metric: Any = 0.0
        self.global_num_inst = 0

    def reset_local(self) -> None:
        self.sum_metric, self.num_inst = 0.0, 0

    def _value(self, total: float, count: int) -> float:
        return total / count

    def get(self) -> tuple[Any, Any]:
        """(name, value). The value is NaN before the first update."""
        if watch := data_watch():
            watch.metric_read(self)
        return self.name, self._value(self.sum_metric, self.num_inst) if self.num_inst else math.nan

    def get_global(self) -> tuple[Any, Any]:
        if not self._has_global_stats:
            return self.get()
        count = self.global_num_inst
        return self.name, self._value(self.global_sum_metric, count) if count else math.nan

    def get_name_value(self) -> NameValues:
        return _name_values(*self.get())

    def get_global_name_value(self) -> NameValues:
        return _name_values(*self.get_global())


def _chosen(arrays: Mapping[str, ArrayLike], names: Names) -> Mapping[str, ArrayLike]:
    return arrays if names is None else {name: arrays[name] for name in names}


register = registry.get_register_func(EvalMetric, "metric")
alias = registry.get_alias_func(EvalMetric, "metric")
_create_registered = registry.get_create_func(EvalMetric, "metric")


def create(metric: MetricLike, *args: Any, **kwargs: Any) -> EvalMetric:
    """A metric from a name, an instance, a function of (label, pred), or a list of those."""
    if isinstance(metric, list):
        return CompositeEvalMetric([create(each, *args, **kwargs) for each in metric])
    if callable(metric) and not isinstance(metric, EvalMetric):
        return CustomMetric(metric, *args, **kwargs)
    return _create_registered(metric, *args, **kwargs)


@register
@alias("composite")
class CompositeEvalMetric(EvalMetric):
    """Several metrics that are updated together.

    Args:
        metrics: The metrics, each as anything that `create` takes.
        name, output_names, label_names: As for `EvalMetric`.
    """

    _create = staticmethod(create)

    def __init__(
        self,
        metrics: Iterable[MetricLike] | None = None,
        name: str = "composite",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        self.metrics: list[EvalMetric] = []
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self.metrics = [self._create(each) for each in metrics or ()]

    def add(self, metric: MetricLike) -> None:
        self.metrics.append(self._create(metric))

    def get_metric(self, index: int) -> EvalMetric:
        return self.metrics[index]

    def update(self, labels: Arrays, preds: Arrays) -> None:
        for metric in self.metrics:
            metric.update(labels, preds)

    def update_dict(self, labels: Mapping[str, ArrayLike], preds: Mapping[str, ArrayLike]) -> None:
        for metric in self.metrics:
            metric.update_dict(_chosen(labels, self.label_names), _chosen(preds, self.output_names))

    def reset(self) -> None:
        for metric in self.metrics:
            metric.reset()

    def reset_local(self) -> None:
        for metric in self.metrics:
            metric.reset_local()

    def _gathered(self, method: str) -> tuple[list[str], list[float]]:
        found = [pair for metric in self.metrics for pair in getattr(metric, method)()]
        return [name for name, _ in found], [value for _, value in found]

    def get(self) -> tuple[list[str], list[float]]:
        return self._gathered("get_name_value")

    def get_global(self) -> tuple[list[str], list[float]]:
        return self._gathered("get_global_name_value")

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"metrics": [metric.get_config() for metric in self.metrics]}


@register
class CustomMetric(EvalMetric):
    """The mean of a function of each batch.

    Args:
        feval: Takes (label, pred) as NumPy arrays, and gives a number or (sum, count).
        allow_extra_outputs: Whether to skip predictions that have no label, rather than refuse them.
        name, output_names, label_names: As for `EvalMetric`.
    """

    def __init__(
        self,
        feval: MetricFunction,
        name: str | None = None,
        allow_extra_outputs: bool = False,
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        own = getattr(feval, "__name__", type(feval).__name__)
        name = name or (own if own.isidentifier() else f"custom({own})")
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self._feval, self._allow_extra_outputs = feval, allow_extra_outputs

    def update(self, labels: Arrays, preds: Arrays) -> None:
        labels, preds = _wrapped(labels), _wrapped(preds)
        count = min(len(labels), len(preds)) if self._allow_extra_outputs else None
        super().update(labels[:count], preds[:count])

    def _measure(self, label: numpy.ndarray, pred: numpy.ndarray) -> tuple[SupportsFloat, int]:
        result = self._feval(label, pred)
        return result if isinstance(result, tuple) else (result, 1)

    def get_config(self) -> dict[str, object]:
        raise Unsupported("a CustomMetric has no configuration, as it holds a function")


def np(
    numpy_feval: MetricFunction, name: str | None = None, allow_extra_outputs: bool = False
) -> CustomMetric:
    """A metric from a function of NumPy arrays."""
    return CustomMetric(numpy_feval, name, allow_extra_outputs)


@register
class Loss(EvalMetric):
    """The mean of all the elements of the predictions. The labels are not used."""

    def __init__(self, name: str = "loss", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def update(self, _: object, preds: Arrays) -> None:
        for pred in map(on_host, _wrapped(preds)):
            self._add(pred.sum(dtype="float64"), pred.size)


@register
class Torch(Loss):
    """`Loss`, named for Torch's criterions."""

    def __init__(self, name: str = "torch", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)


@register
class Caffe(Loss):
    """`Loss`, named for Caffe's loss layers."""

    def __init__(self, name: str = "caffe", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)
