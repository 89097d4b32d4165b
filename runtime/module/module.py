"""Module: a Symbol with its parameters and optimizer, on one device or several."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, Self

from .. import optimizer as optimizers
from ..core import watch
from ..core.devices import CPU, as_device
from ..core.errors import BadArgument, MXNetError, ShapeConflict, Unsupported, suggestion
from ..core.execute.observers import observing
from ..core.formats.files import PathLike, reading, together
from ..core.record import Origin, Site, here, here_and_callers
from ..executor import GradReq, copy_into, gradient_requests
from ..frontend.array import Array
from ..frontend.type_aliases import Contexts
from ..initializer import InitDesc
from ..io import DataDesc
from ..io.batches import InputShapes
from ..kvstore import KVStore
from ..metric.base import EvalMetric
from ..monitor import Monitor
from ..optimizer import Optimizer
from ..symbol import Symbol
from ..symbol.binding import Placement, refuse_placement
from .base_module import (
    DEFAULT_INITIALIZER,
    DEFAULT_OPTIMIZER_PARAMS,
    BaseModule,
    Batch,
    Init,
    Logger,
    OptimizerParams,
    OutGrads,
    as_list,
)
from .checkpoints import GivenParameters, Parameters, checkpoint_file, load_checkpoint, save_checkpoint
from .replicas import Replicas, Weights


class ParameterMissing(MXNetError):
    """The given parameters lack one that the symbol needs."""

    code = "checkpoint-mismatch"


def _descs(shapes: InputShapes | None) -> list[DataDesc]:
    return [
        each if isinstance(each, DataDesc) else DataDesc(each[0], tuple(each[1])) for each in shapes or ()
    ]


def _resized(desc: DataDesc, shape: tuple[int, ...]) -> DataDesc:
    return DataDesc(desc.name, shape, desc.dtype, desc.layout)


class Module(BaseModule):
    """Trains and runs a Symbol. Each argument that is not named as data, a label or a state is a parameter.

    Args:
        symbol: The model.
        data_names, label_names: The arguments that a batch's data and labels feed, in order.
        logger: Where progress and warnings go.
        context: A device, or a list of devices that share each batch.
        work_load_list: The relative size of each device's part of a batch; by default all are equal.
        fixed_param_names: Parameters that are not trained.
        state_names: Arguments that are neither fed nor trained, but set with `set_states`.
        group2ctxs, compression_params: Model parallelism and gradient compression, which are not supported.
    """

    symbol: Symbol
    data_names: list[str]
    output_names: list[str]
    data_shapes: Any  # a list of DataDescs, or None before `bind`

    def __init__(
        self,
        symbol: Symbol,
        data_names: Sequence[str] | None = ("data",),
        label_names: Sequence[str] | None = ("softmax_label",),
        logger: Logger = logging,
        context: Contexts = CPU,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Sequence[str] | None = None,
        state_names: Sequence[str] | None = None,
        group2ctxs: Placement = None,
        compression_params: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(logger)
        refuse_placement(group2ctxs)
        if compression_params:
            raise Unsupported("gradient compression is not supported")
        self.symbol = self._symbol = symbol
        self._context = [as_device(each) for each in as_list(context)] or [as_device(None)]
        self._loads = list(work_load_list or [1] * len(self._context))
        if len(self._loads) != len(self._context):
            raise BadArgument(
                f"work_load_list has {len(self._loads)} entries for {len(self._context)} contexts"
            )
        self.data_names, self.label_names = as_list(data_names), as_list(label_names)
        self._state_names, self._fixed_names = as_list(state_names), as_list(fixed_param_names)
        self.output_names, arguments = symbol.list_outputs(), symbol.list_arguments()
        inputs = self.data_names + self.label_names + self._state_names
        for name in inputs + self._fixed_names:
            if name not in arguments:
                problem = f"the symbol has no argument {name!r}.{suggestion(name, arguments)}"
                if name not in self.label_names:
                    raise BadArgument(problem, argument=name)
                warnings.warn(f"{problem} Pass label_names=None if it takes no label.", stacklevel=2)
        self._param_names = [name for name in arguments if name not in inputs]
        self._site = here()
        self._bound_at: Site | None = None
        self._optimizer_site: Site | None = None
        self._aux_names = symbol.list_auxiliary_states()
        self._weights: list[Weights] = []
        self._unbound: tuple[Parameters, Parameters] = {}, {}  # parameters that wait for `bind`
        self._monitor: Monitor | None = None
        self._exec_group: Replicas
        self.data_shapes = None
        self.label_shapes: list[DataDesc] | None = None
        self._saved_states: str | None = None
        self._declared_labels: list[DataDesc] = []  # kept while batches come without labels

    # MXNet's tutorials use its private spellings.
    _data_names, _label_names, _output_names, _data_shapes, _label_shapes = (
        property(attrgetter(name))
        for name in ("data_names", "label_names", "output_names", "data_shapes", "label_shapes")
    )

    # Files

    @classmethod
    def load(cls, prefix: PathLike, epoch: int, load_optimizer_states: bool = False, **options: Any) -> Self:
        """A module for a checkpoint. It still needs `bind`."""
        symbol, arguments, auxiliary = load_checkpoint(prefix, epoch)
        module = cls(symbol, **options)
        module._unbound, module.params_initialized = (arguments, auxiliary), True
        if load_optimizer_states:
            module._saved_states = checkpoint_file(prefix, epoch, "states")
        return module

    def save_checkpoint(
        self, prefix: PathLike, epoch: int, save_optimizer_states: bool = False, remove_amp_cast: bool = True
    ) -> None:
        with together():
            save_checkpoint(prefix, epoch, self.symbol, *self.get_params(), remove_amp_cast)
            if save_optimizer_states:
                self.save_optimizer_states(checkpoint_file(prefix, epoch, "states"))

    def save_optimizer_states(self, fname: PathLike) -> None:
        self._require("save_optimizer_states()", optimizer=True)
        self._updater._save(fname)

    def load_optimizer_states(self, fname: PathLike) -> None:
        self._require("load_optimizer_states()", optimizer=True)
        with reading(fname) as stream:
            self._updater._load(stream, str(fname))

    # Binding

    def bind(
        self,
        data_shapes: InputShapes,
        label_shapes: InputShapes | None = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Module | None = None,
        grad_req: GradReq = "write",
    ) -> None:
        """Allocate for these (name, shape) pairs. With `shared_module`, use its parameters' own arrays."""
        if self._stays_bound(force_rebind):
            return
        self._bound_at = here()
        if self.binded and self.params_initialized:
            self._unbound = self.get_params()
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad
        self._requests = self._gradient_requests(grad_req)
        if shared_module is not None:
            shared_module._require("sharing a module")
        self._weights = shared_module._weights if shared_module else [Weights(each) for each in self._context]
        self._allocate(data_shapes, label_shapes)
        self.binded = True
        if shared_module is not None:
            self.params_initialized = True
            if shared_module.optimizer_initialized:
                self.borrow_optimizer(shared_module)
        elif self.params_initialized:
            # Labels that were not declared count as parameters, and no checkpoint holds them.
            labels = {n: x for n, x in self._weights[0].arrays.items() if n.endswith("label")}
            self.set_params(labels | self._unbound[0], self._unbound[1])
        self._unbound = {}, {}

    def _gradient_requests(self, grad_req: GradReq) -> dict[str, str]:
        names = self.symbol.list_arguments()
        trained = set(self._param_names) - set(self._fixed_names) if self.for_training else set()
        trained |= set(self.data_names if self.inputs_need_grad else ())
        given = dict.fromkeys(names, "write") | grad_req if isinstance(grad_req, dict) else grad_req
        return {name: each for name, each in gradient_requests(names, given).items() if name in trained}

    def _allocate(self, data_shapes: InputShapes, label_shapes: InputShapes | None) -> None:
        data, labels = _descs(data_shapes), _descs(label_shapes)
        if sorted(names := [desc.name for desc in data]) != sorted(self.data_names):
            raise BadArgument(f"shapes were given for {names}, but the data_names are {self.data_names}")
        if strays := [desc.name for desc in labels if desc.name not in self.label_names]:
            warnings.warn(
                f"the labels {strays} are not among the label_names {self.label_names}", stacklevel=3
            )
        replicas = Replicas(
            self.symbol, self._weights, self._loads, data + labels, self._requests, self._param_names
        )
        for weights, executor in zip(self._weights, replicas.execs):
            bound = executor.arg_dict | executor.aux_dict
            for name in self._param_names + self._aux_names:
                old, new = weights.arrays.get(name, bound[name]), bound[name]
                if old is not new and not name.endswith("label"):
                    raise ShapeConflict(
                        f"the inputs {[tuple(desc) for desc in data]} need {name!r} to be {new.shape} of "
                        f"{new._handle.dtype}, but it is {old.shape} of {old._handle.dtype}",
                        have=self.data_shapes[0].shape,
                        want=data[0].shape,
                        fix="give it inputs that differ from the earlier ones in the batch size alone",
                    )
                weights.arrays[name], tensor = new, new._handle
                if not tensor.origin.is_weight and not name.endswith("label"):
                    tensor.origin = Origin(
                        "parameter", self._site, tensor.shape, tensor.dtype, (), {"name": name}
                    )
                if (grad := executor.grad_dict.get(name)) is not None:
                    weights.grads[name] = grad
        monitor = self._monitor
        self.install_monitor(None)
        self._exec_group, self.data_shapes, self.label_shapes = replicas, data, labels or None
        self._declared_labels = labels or self._declared_labels
        self.install_monitor(monitor)

    def install_monitor(self, mon: Monitor | None) -> None:
        """Have `mon` watch the executors, in place of any other, and those that new shapes bring."""
        if self._monitor is not None:
            self._monitor.exes = [each for each in self._monitor.exes if each not in self._exec_group.execs]
        if mon is not None:
            self._require("install_monitor()", parameters=False)
            for executor in self._exec_group.execs:
                mon.install(executor)
        self._monitor = mon

    def reshape(self, data_shapes: InputShapes, label_shapes: InputShapes | None = None) -> None:
        """Bind for other input shapes, keeping the parameters."""
        self._require("reshape()", parameters=False)
        self._allocate(data_shapes, label_shapes)

    @property
    def output_shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        self._require("output_shapes", parameters=False)
        return [(name, out.shape) for name, out in zip(self.output_names, self._exec_group.outputs(True))]

    # Parameters

    def init_params(
        self,
        initializer: Init | None = DEFAULT_INITIALIZER,
        arg_params: GivenParameters | None = None,
        aux_params: GivenParameters | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Copy the arrays that are given, and initialize the rest. As in MXNet, extra arrays are ignored."""
        if self.params_initialized and not force_init:
            warnings.warn(
                "the parameters are already initialized; pass force_init=True to redo it", stacklevel=2
            )
            return
        self._require("init_params()", parameters=False)
        arrays, attrs = self._weights[0].arrays, self.symbol.attr_dict()
        groups = (self._param_names, arg_params), (self._aux_names, aux_params)
        missing = [
            name for names, given in groups if given is not None for name in names if name not in given
        ]
        if missing and not allow_missing:
            raise ParameterMissing(
                f"no value was given for {', '.join(missing)}", fix="give it the values that were saved"
            )
        for names, given in groups:
            for name in sorted(names):
                if given is not None and name in given:
                    copy_into(arrays[name], given[name], name)
                elif initializer is not None:
                    self._initialize(initializer, InitDesc(name, attrs.get(name)), arrays[name])
                self._broadcast(name)
        self.params_initialized = True

    def _initialize(self, initializer: Init, name: InitDesc, array: Array) -> None:
        try:
            initializer(name, array)
        except BadArgument:
            if not name.endswith("label"):
                raise
            raise BadArgument(
                f"the label '{name}' is not among the label_names, so it is taken for a parameter",
                made=self._site,
                fix=f"pass label_names=['{name}'], and give the data iterator that name too",
            ) from None

    def _broadcast(self, name: str) -> None:
        first, *others = (each.arrays[name] for each in self._weights)
        for other in others:
            if other.shape == first.shape:  # An undeclared label follows its device's part of the batch.
                copy_into(other, first, name)

    def get_params(self) -> tuple[Parameters, Parameters]:
        """Copies of the parameters, and of the auxiliary states averaged over the devices."""
        if self.params_initialized and not self.binded:
            return self._unbound
        self._require("get_params()")
        arguments = {name: self._weights[0].arrays[name].copyto(CPU) for name in self._param_names}
        copies = {name: [each.arrays[name].copyto(CPU) for each in self._weights] for name in self._aux_names}
        return arguments, {
            name: sum(rest, first) / (1 + len(rest)) for name, (first, *rest) in copies.items()
        }

    @property
    def _arg_params(self) -> Parameters:
        return self.get_params()[0]

    @property
    def _aux_params(self) -> Parameters:
        return self.get_params()[1]

    # Training

    def init_optimizer(
        self,
        kvstore: str | KVStore | None = "local",
        optimizer: str | Optimizer = "sgd",
        optimizer_params: OptimizerParams = DEFAULT_OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        """An optimizer that is given by name divides gradients by the batch size, unless told otherwise."""
        self._require("init_optimizer()")
        if self.optimizer_initialized and not force_init:
            self.logger.warning("the optimizer is already initialized; pass force_init=True to replace it")
            return
        if "dist" in (kind := str(getattr(kvstore, "type", kvstore))):
            raise Unsupported(f"the kvstore {kind!r} is not supported: distributed training is left out")
        names = dict(enumerate(self._param_names))
        if isinstance(optimizer, str):
            options = {"rescale_grad": 1 / self._exec_group.batch_size, **dict(optimizer_params)}
            optimizer = optimizers.create(optimizer, sym=self.symbol, param_idx2name=names, **options)
        elif not optimizer.idx2name:
            optimizer.idx2name = names
        self._optimizer, self._updater = optimizer, optimizers.get_updater(optimizer)
        self._optimizer_site = here_and_callers()
        self._indices = {name: index for index, name in names.items()}
        self.optimizer_initialized = True
        if self._saved_states is not None:
            self.load_optimizer_states(self._saved_states)
            self._saved_states = None

    def borrow_optimizer(self, shared_module: Module) -> None:
        shared_module._require("borrow_optimizer()", optimizer=True)
        self._optimizer, self._updater = shared_module._optimizer, shared_module._updater
        self._indices, self.optimizer_initialized = shared_module._indices, True

    def update(self) -> None:
        """Step once with the gradients summed over the devices."""
        self._require("update()", optimizer=True)
        arrays = self._weights[0].arrays
        watch.optimizer_steps(
            self._optimizer, self._optimizer_site, lambda: [arrays[x]._handle for x in self._param_names]
        )
        for name in self._param_names:
            if self._requests.get(name, "null") != "null":
                first, *others = self._weights
                grad = sum((x.grads[name].as_in_context(first.device) for x in others), first.grads[name])
                self._updater(self._indices.setdefault(name, len(self._indices)), grad, first.arrays[name])
                self._broadcast(name)

    # Running

    def forward(self, data_batch: Batch, is_train: bool | None = None) -> None:
        """Run a DataBatch, or a list with one for each device. A batch of a new shape binds again."""
        self._require("forward()")
        data: Sequence[Any]  # For each input, an array or a list of its parts.
        if isinstance(data_batch, list):
            data = [list(parts) for parts in zip(*(part.data for part in data_batch))]
            labels: Sequence[Any] = [list(parts) for parts in zip(*(part.label or () for part in data_batch))]
        else:
            data, labels = data_batch.data, getattr(data_batch, "label", None) or []
            self._follow_shapes(data, labels)
            if observing.on_model_call:
                observing.on_model_call(self, data, {})
        for desc, array in (*zip(self.data_shapes, data), *zip(self.label_shapes or (), labels)):
            self._exec_group.load(desc.name, array)
        for executor in self._exec_group.execs:
            executor.forward(self.for_training if is_train is None else is_train)

    def _follow_shapes(self, data: Sequence[Array], labels: Sequence[Array]) -> None:
        if len(data) != len(self.data_shapes):
            raise BadArgument(
                f"the batch has {len(data)} arrays of data, but the module takes {self.data_names}"
            )
        wanted = [
            [_resized(desc, array.shape) for desc, array in zip(descs, arrays)]
            for descs, arrays in ((self.data_shapes, data), (self._declared_labels, labels))
        ]
        if wanted[0] != self.data_shapes or (wanted[1] and wanted[1] != self.label_shapes):
            self._allocate(*wanted)

    def backward(self, out_grads: OutGrads = None) -> None:
        self._require("backward()")
        if not self.for_training:
            raise BadArgument(
                "backward() needs a module that was bound with for_training=True", made=self._bound_at
            )
        self._exec_group.backward(as_list(out_grads))

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        self._require("get_outputs()")
        return self._exec_group.outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        self._require("get_input_grads()")
        if not self.inputs_need_grad:
            raise BadArgument(
                "get_input_grads() needs a module that was bound with inputs_need_grad=True",
                made=self._bound_at,
            )
        return self._exec_group.gather("grad_dict", self.data_names, merge_multi_context)

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        self._require("get_states()")
        return self._exec_group.gather("arg_dict", self._state_names, merge_multi_context)

    def set_states(
        self, states: Sequence[Array | list[Array]] | None = None, value: float | None = None
    ) -> None:
        """Copy `states` into the arguments in `state_names`, or fill them with `value`."""
        self._require("set_states()")
        if (states is None) == (value is None):
            raise BadArgument("set_states takes either states or value")
        for index, name in enumerate(self._state_names):
            if states is not None:
                self._exec_group.load(name, states[index])
                continue
            for executor in self._exec_group.execs:
                executor.arg_dict[name][...] = value

    def update_metric(self, eval_metric: EvalMetric, labels: Any, pre_sliced: bool = False) -> None:
        labels = [list(parts) for parts in zip(*labels)] if pre_sliced else as_list(labels)
        names = [desc.name for desc in self.label_shapes or ()] or self.label_names
        names = names + [f"label{index}" for index in range(len(names), len(labels))]
        self._exec_group.update_metric(eval_metric, dict(zip(names, labels)))
