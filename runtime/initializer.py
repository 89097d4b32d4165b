"""Initializers, which give parameters their first values."""

from __future__ import annotations

import json
import logging
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import registry
from .core.devices import CPU
from .core.errors import BadArgument, CheckpointMismatch
from .core.formats import params
from .core.formats.files import PathLike
from .core.formats.rnn_weights import Packing
from .core.ops.recurrent import GATES
from .frontend import array_files, legacy_random
from .frontend.array import Array, from_host
from .frontend.namespace import ND

__all__ = [
    "Bilinear",
    "Constant",
    "FusedRNN",
    "InitDesc",
    "Initializer",
    "LSTMBias",
    "Load",
    "MSRAPrelu",
    "Mixed",
    "Normal",
    "One",
    "Orthogonal",
    "RNNFused",
    "Uniform",
    "Xavier",
    "Zero",
    "alias",
    "create",
    "register",
]


class InitDesc(str):
    """A parameter's name, with its attributes and the initializer of the whole model.

    Args:
        name: The parameter's name.
        attrs: Its attributes. `"__init__"` holds an initializer of its own, if it has one.
        global_init: The initializer that the whole model was given.
    """

    attrs: dict[str, Any]
    global_init: Initializer | None

    def __new__(
        cls, name: str, attrs: dict[str, Any] | None = None, global_init: Initializer | None = None
    ) -> Self:
        desc = super().__new__(cls, name)
        desc.attrs, desc.global_init = attrs or {}, global_init
        return desc


class Initializer:
    """The base of initializers. `init(name, array)` fills an array in place.

    A subclass defines `_init_weight(name, array)`. It fills the parameters that were given this initializer
    as their own, and those whose names end in "weight". Other names get zeros ("bias", "beta", "moving_mean")
    or ones ("gamma", "moving_var"). The keyword arguments are kept for `dumps`.
    """

    _verbose = False
    _print_func: Callable[[Array], object] | None = None

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and (self is other or self.dumps() == other.dumps())

    def __hash__(self) -> int:
        return hash(type(self))

    def dumps(self) -> str:
        return json.dumps([type(self).__name__.lower(), getattr(self, "_kwargs", {})], default=_plain)

    def set_verbosity(
        self, verbose: bool = False, print_func: Callable[[Array], object] | None = None
    ) -> Self:
        """Log each array that is initialized, as `print_func` describes it or by its root mean square."""
        self._verbose, self._print_func = verbose, print_func
        return self

    def __call__(self, desc: str, arr: Array) -> None:
        if isinstance(desc, InitDesc) and desc.global_init is None:
            desc.global_init = self
        if own := getattr(desc, "attrs", {}).get("__init__"):
            create(own)._init_weight(desc, arr)
        else:
            getattr(self, _method_for(desc))(desc, arr)
        if self._verbose:
            shown = self._print_func(arr) if self._print_func else np.sqrt(np.mean(arr.asnumpy() ** 2))
            logging.info("%s was initialized: %s", desc, shown)

    def _init_weight(self, name: str, arr: Array) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _init_weight")

    def _init_zero(self, name: str, arr: Array) -> None:
        _fill(arr, 0)

    def _init_one(self, name: str, arr: Array) -> None:
        _fill(arr, 1)

    _init_bias = _init_beta = _init_zero
    _init_gamma = _init_one

    def _init_bilinear(self, name: str, arr: Array) -> None:
        _need_axes("Bilinear", name, arr, 4)
        reach = math.ceil(arr.shape[3] / 2)
        middle = reach - (1 + reach % 2) / 2
        rows, columns = (1 - abs(np.arange(size) - middle) / reach for size in arr.shape[2:4])
        _fill(arr, np.outer(rows, columns))

    def _init_loc_bias(self, name: str, arr: Array) -> None:
        _fill(arr, np.eye(2, 3).ravel())

    def _init_default(self, name: str, arr: Array) -> None:
        raise BadArgument(f"the name {name!r} does not tell how to initialize it; give it its own init")


InitializerLike: TypeAlias = Initializer | str | None  # a string is a registered name, such as "zeros"
Fill: TypeAlias = Callable[[str, Array], object]  # an Initializer, or a function that is called like one

_BY_ENDING = (
    (("weight",), "_init_weight"),
    (("bias",), "_init_bias"),
    (("gamma",), "_init_gamma"),
    (("beta",), "_init_beta"),
    (("min", "moving_mean", "moving_inv_var", "moving_avg"), "_init_zero"),
    (("max", "moving_var"), "_init_one"),
)


def _method_for(name: str) -> str:
    if not isinstance(name, InitDesc):  # Before there was InitDesc, some layers were known by name.
        if name.startswith("upsampling"):
            return "_init_bilinear"
        if name.startswith("stn_loc") and name.endswith(("weight", "bias")):
            return "_init_zero" if name.endswith("weight") else "_init_loc_bias"
    return next((method for endings, method in _BY_ENDING if name.endswith(endings)), "_init_default")


def _check_mode(mode: str) -> None:
    if mode not in GATES:
        raise BadArgument(f"mode must be one of {', '.join(GATES)}, not {mode!r}")


def _fill(arr: Array | np.ndarray, values: Array | ArrayLike) -> None:
    host = values.asnumpy() if isinstance(values, Array) else np.asarray(values)
    if not isinstance(arr, Array):
        arr[...] = host
        return
    try:
        arr._tensor("initializing").overwrite(host)
    except ValueError:
        raise BadArgument(f"values of the shape {host.shape} cannot fill the shape {arr.shape}") from None


def _need_axes(who: str, name: str, arr: Array, count: int) -> None:
    if arr.ndim < count:
        raise BadArgument(f"{who} needs at least {count} axes, but {name} has the shape {arr.shape}")


def _plain(value: Initializer | Array | np.ndarray | np.generic) -> object:
    if isinstance(value, Initializer):
        return value.dumps()
    return (value.asnumpy() if hasattr(value, "asnumpy") else value).tolist()


register = registry.get_register_func(Initializer, "initializer")
alias = registry.get_alias_func(Initializer, "initializer")
create = registry.get_create_func(Initializer, "initializer")


@register
@alias("zeros")
class Zero(Initializer):
    """Fills with zeros."""

    _init_weight = Initializer._init_zero


@register
@alias("ones")
class One(Initializer):
    """Fills with ones."""

    _init_weight = Initializer._init_one


@register
class Constant(Initializer):
    """Fills with a given value.

    Args:
        value: A number, or an array that broadcasts to the parameter's shape.
    """

    def __init__(self, value: Array | ArrayLike) -> None:
        super().__init__(value=value)
        self.value = value

    def _init_weight(self, name: str, arr: Array) -> None:
        _fill(arr, self.value)


@register
class Uniform(Initializer):
    """Draws from a uniform distribution around zero.

    Args:
        scale: Values lie between `-scale` and `scale`.
    """

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, name: str, arr: Array) -> None:
        legacy_random.uniform(ND, -self.scale, self.scale, out=arr.as_nd_ndarray())


@register
class Normal(Initializer):
    """Draws from a normal distribution with mean zero.

    Args:
        sigma: The standard deviation.
    """

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = sigma

    def _init_weight(self, name: str, arr: Array) -> None:
        legacy_random.normal(ND, 0, self.sigma, out=arr.as_nd_ndarray())


@register
class Xavier(Initializer):
    """Xavier (Glorot) initialization: random weights with the scale `sqrt(magnitude / fan)`.

    For a weight of shape (out, in, *kernel), the fans are `in` and `out`, each times the kernel's size.

    Args:
        rnd_type: "uniform" draws between `-scale` and `scale`. "gaussian" has `scale` as its standard
            deviation.
        factor_type: Which fan to use: "in", "out", or their mean, "avg".
        magnitude: The numerator of the scale.
    """

    def __init__(self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3) -> None:
        if rnd_type not in ("uniform", "gaussian") or factor_type not in ("avg", "in", "out"):
            raise BadArgument(
                "Xavier takes rnd_type 'uniform' or 'gaussian', and factor_type 'avg', 'in' or 'out'"
            )
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)
        self.rnd_type, self.factor_type, self.magnitude = rnd_type, factor_type, float(magnitude)

    def _init_weight(self, name: str, arr: Array) -> None:
        _need_axes(type(self).__name__, name, arr, 2)
        fan_out, fan_in = (size * math.prod(arr.shape[2:]) for size in arr.shape[:2])
        fan = {"avg": (fan_in + fan_out) / 2, "in": fan_in, "out": fan_out}[self.factor_type]
        draw = Uniform if self.rnd_type == "uniform" else Normal
        draw(math.sqrt(self.magnitude / fan))._init_weight(name, arr)


@register
class MSRAPrelu(Xavier):
    """He initialization: normal weights with the variance `2 / ((1 + slope**2) * fan)`.

    Args:
        factor_type: Which fan to use: "in", "out", or their mean, "avg". See `Xavier`.
        slope: The slope below zero of the rectifier that follows; 0 for ReLU.
    """

    def __init__(self, factor_type: str = "avg", slope: float = 0.25) -> None:
        super().__init__("gaussian", factor_type, 2 / (1 + slope**2))
        self._kwargs = {"factor_type": factor_type, "slope": slope}


@register
class Orthogonal(Initializer):
    """A random matrix with orthogonal rows or columns. Axes after the first count as one.

    Args:
        scale: The length of each of those rows or columns.
        rand_type: The distribution of the matrix that is orthogonalized: "uniform" or "normal".
    """

    def __init__(self, scale: float = 1.414, rand_type: str = "uniform") -> None:
        if rand_type not in ("uniform", "normal"):
            raise BadArgument(f"rand_type must be 'uniform' or 'normal', not {rand_type!r}")
        super().__init__(scale=scale, rand_type=rand_type)
        self.scale, self.rand_type = scale, rand_type

    def _init_weight(self, name: str, arr: Array) -> None:
        size, stream = (arr.shape[0], math.prod(arr.shape[1:])), CPU.random
        drawn = stream.uniform(-1, 1, size) if self.rand_type == "uniform" else stream.normal(size=size)
        left, _, right = np.linalg.svd(drawn, full_matrices=False)
        _fill(arr, self.scale * (left if left.shape == size else right).reshape(arr.shape))


@register
class Bilinear(Initializer):
    """The kernel with which a transposed convolution upsamples bilinearly."""

    _init_weight = Initializer._init_bilinear


@register
class LSTMBias(Initializer):
    """An LSTM's bias: zeros, except for the forget gate, which is the second quarter.

    Args:
        forget_bias: The value for the forget gate.
    """

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__(forget_bias=forget_bias)
        self.forget_bias = forget_bias

    def _init_weight(self, name: str, arr: Array) -> None:
        gates = np.arange(arr.shape[0]) * 4 // arr.shape[0]
        _fill(arr, np.where(gates == 1, self.forget_bias, 0))


@register
class RNNFused(Initializer):
    """Initializes the flat parameter of the RNN op, one weight or bias at a time.

    Args:
        mode: "rnn_relu", "rnn_tanh", "lstm" or "gru".
        num_layers: The number of stacked layers.
        state_size: The width of the hidden state.
        bidirectional: Whether each layer has weights for both directions.
        projection_size: The width of an LSTM's projected output, if it has one.
        i2h_weight_initializer, h2h_weight_initializer, h2r_weight_initializer: For the input, recurrent and
            projection weights. None means `Uniform()`.
        i2h_bias_initializer, h2h_bias_initializer: For the input and recurrent biases. None means zeros.
    """

    def __init__(
        self,
        mode: str,
        num_layers: int,
        state_size: int,
        bidirectional: bool = False,
        projection_size: int | None = None,
        i2h_weight_initializer: InitializerLike = None,
        h2h_weight_initializer: InitializerLike = None,
        i2h_bias_initializer: InitializerLike = None,
        h2h_bias_initializer: InitializerLike = None,
        h2r_weight_initializer: InitializerLike = None,
    ) -> None:
        _check_mode(mode)
        self._inits = {
            "i2h_weight": i2h_weight_initializer,
            "h2h_weight": h2h_weight_initializer,
            "h2r_weight": h2r_weight_initializer,
            "i2h_bias": i2h_bias_initializer,
            "h2h_bias": h2h_bias_initializer,
        }
        super().__init__(
            mode=mode,
            num_layers=num_layers,
            state_size=state_size,
            bidirectional=bidirectional,
            projection_size=projection_size,
            **{f"{kind}_initializer": init for kind, init in self._inits.items()},
        )

    def _init_weight(self, name: str, arr: Array) -> None:
        packing = Packing(*(self._kwargs[field] for field in Packing.__slots__))
        if (input_size := packing.features(arr.size)) is None:
            raise BadArgument(f"{name} has {arr.size} elements, which fits no input size of this RNN")
        filled = []
        for part in packing.packed_parts(input_size):
            piece = from_host(arr._namespace, np.zeros(part.shape), None, arr.dtype)
            self._init_piece(name, part.kind, piece)
            filled.append(piece.asnumpy().ravel())
        _fill(arr, np.concatenate(filled))

    def _init_piece(self, name: str, kind: str, piece: Array) -> None:
        default = Zero() if kind.endswith("bias") else Uniform()
        create(self._inits[kind] or default)._init_weight(InitDesc(f"{name}_{kind}"), piece)


@register
class FusedRNN(Initializer):
    """Initializes the flat parameter of `mx.rnn.FusedRNNCell`, one gate at a time.

    Args:
        init: The initializer for each gate's weights. None means that of the whole model.
        num_hidden: The width of the hidden state.
        num_layers: The number of stacked layers.
        mode: "rnn_relu", "rnn_tanh", "lstm" or "gru".
        bidirectional: Whether each layer has weights for both directions.
        forget_bias: The value for the biases of an LSTM's forget gate.
    """

    def __init__(
        self,
        init: InitializerLike,
        num_hidden: int,
        num_layers: int,
        mode: str,
        bidirectional: bool = False,
        forget_bias: float = 1.0,
    ) -> None:
        self._init = None if init is None else create(init)
        _check_mode(mode)
        self._packing = Packing(mode, num_layers, num_hidden, bidirectional, None)
        super().__init__(
            init=self._init and self._init.dumps(),
            num_hidden=num_hidden,
            num_layers=num_layers,
            mode=mode,
            bidirectional=bidirectional,
            forget_bias=forget_bias,
        )

    def _init_weight(self, name: str, arr: Array) -> None:
        whole_model, pieces = getattr(name, "global_init", None), []
        init = self._init or (Uniform() if whole_model in (None, self) else whole_model)
        for gate, host in self._packing.split_gates(arr.asnumpy(), "parameters").items():
            piece = from_host(ND, host, arr.context, arr.dtype)
            if gate.endswith("_f_bias"):
                _fill(piece, self._kwargs["forget_bias"])
            else:
                init(InitDesc(gate, global_init=whole_model), piece)
            pieces.append(piece.asnumpy().ravel())
        _fill(arr, np.concatenate(pieces))


class _ByName(Initializer):
    """Chooses by a parameter's name, unless the parameter has an initializer of its own."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __call__(self, desc: str, arr: Array) -> None:
        self._init_weight(desc, arr)

    def _delegate(self, init: Fill, desc: str, arr: Array) -> None:
        if isinstance(desc, InitDesc) and desc.attrs.get("__init__") is self:
            desc = InitDesc(desc, desc.attrs | {"__init__": init})
        init(desc, arr)


class Mixed(_ByName):
    """Chooses an initializer for each parameter by its name.

    Args:
        patterns: Regular expressions. The first that matches the start of the name is chosen.
        initializers: One for each pattern.
    """

    def __init__(self, patterns: Sequence[str], initializers: Sequence[Fill]) -> None:
        if len(patterns) != len(initializers):
            raise BadArgument(f"there are {len(patterns)} patterns, but {len(initializers)} initializers")
        self.map = [(re.compile(pattern), init) for pattern, init in zip(patterns, initializers)]

    def _init_weight(self, name: str, arr: Array) -> None:
        init = next((init for pattern, init in self.map if pattern.match(name)), None)
        if init is None:
            raise BadArgument(f"no pattern matches {name!r}; end the list with '.*' to catch the rest")
        self._delegate(init, name, arr)


class Load(_ByName):
    """Fills parameters with saved arrays of the same names.

    Args:
        param: The path of a parameter file, or a dict of arrays. The prefixes "arg:" and "aux:" are dropped.
        default_init: The initializer for names that `param` lacks. Without it, they are an error.
        verbose: Whether to log where each parameter's values came from.
    """

    def __init__(
        self,
        param: PathLike | Mapping[str, Array] | Mapping[str, np.ndarray],
        default_init: Fill | None = None,
        verbose: bool = False,
    ) -> None:
        arrays = (
            param if isinstance(param, Mapping) else array_files.wrap_loaded(ND, params.load_stored(param))
        )
        if not isinstance(arrays, Mapping):
            raise CheckpointMismatch(
                f"the arrays in {param} have no names", problem="unnamed", file=str(param)
            )
        self.param = {re.sub("^(arg|aux):", "", name): array for name, array in arrays.items()}
        self.default_init, self.verbose = default_init, verbose

    def _init_weight(self, name: str, arr: Array) -> None:
        if (saved := self.param.get(name)) is not None:
            if saved.shape != arr.shape:
                raise CheckpointMismatch(
                    f"{name} has the shape {arr.shape}, but was saved with {saved.shape}"
                )
            _fill(arr, saved)
        elif self.default_init is None:
            raise CheckpointMismatch(f"{name} is not among the loaded arrays, and there is no default_init")
        else:
            self._delegate(self.default_init, name, arr)
        if self.verbose:
            logging.info("%s was %s", name, "initialized by default" if saved is None else "loaded")
