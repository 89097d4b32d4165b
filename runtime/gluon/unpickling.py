"""Unpickling blocks that MXNet pickled, by deriving the attributes that ours need from those it saved."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace

from ..core import record
from ..core.compat.module_paths import is_ours
from ..core.ir.naming import NameManager
from .block_protocols import BlockLike
from .naming import _BlockScope
from .parameter import Parameter
from .parameter_dict import ParameterDict

# What MXNet keeps for its executor and its name scopes.
_DROPPED = """_backend_opts _cached_graph _cached_op _cached_op_args _callback _empty_prefix _flags
    _monitor_all _counter _init_counter""".split()  # noqa: SIM905


def _recurrent(old: SimpleNamespace) -> dict[str, object]:
    names = "hidden_size", "num_layers", "layout", "dropout"
    return {name: getattr(old, f"_{name}") for name in names} | {"bidirectional": old._dir == 2}


def _lstm(old: SimpleNamespace) -> dict[str, object]:
    names = "state_clip_min", "state_clip_max", "state_clip_nan"
    clipping = {name: getattr(old, f"_lstm_{name}") for name in names if hasattr(old, f"_lstm_{name}")}
    return _recurrent(old) | clipping | {"projection_size": getattr(old, "_projection_size", None)}


def _convolutional_cell(old: SimpleNamespace) -> dict[str, object]:
    names = "input_shape hidden_channels i2h_kernel h2h_kernel i2h_pad i2h_dilate h2h_dilate conv_layout"
    return {name: getattr(old, f"_{name}") for name in names.split()}


def _named(names: str) -> Callable[[SimpleNamespace], dict[str, object]]:
    """For a transform that MXNet gives a tuple of its arguments."""
    return lambda old: dict(zip(names.split(), old._args))


def _jitter(name: str) -> Callable[[SimpleNamespace], dict[str, object]]:
    return lambda old: {name: old._args[1] - 1}


# For each class that derives attributes of its own: arguments that make a block like the `old` one.
_ARGUMENTS: dict[str, Callable[[SimpleNamespace], dict[str, object]]] = {
    "RNN": lambda old: _recurrent(old) | {"activation": old._mode.removeprefix("rnn_")},
    "LSTM": _lstm,
    "GRU": _recurrent,
    "RecurrentCell": lambda old: {},
    "GRUCell": lambda old: {"hidden_size": old._hidden_size},
    "ModifierCell": lambda old: {"base_cell": old.base_cell},
    "ZoneoutCell": lambda old: {"base_cell": old.base_cell, "zoneout_outputs": old.zoneout_outputs},
    "VariationalDropoutCell": lambda old: {
        name: getattr(old, name) for name in ("base_cell", "drop_inputs", "drop_states", "drop_outputs")
    },
    **{f"Conv{n}D{kind}Cell": _convolutional_cell for n in (1, 2, 3) for kind in ("RNN", "LSTM", "GRU")},
    **dict.fromkeys(("BasicBlockV2", "BottleneckV2"), lambda old: {"channels": 4, "stride": 1}),
    **dict.fromkeys(("SDMLLoss", "ToTensor", "RandomFlipLeftRight", "RandomFlipTopBottom"), lambda old: {}),
    "Normalize": lambda old: {"mean": old._mean, "std": old._std},
    "Resize": lambda old: {"size": old._size, "keep_ratio": old._keep, "interpolation": old._interpolation},
    "CenterCrop": lambda old: {"size": old._args[0], "interpolation": old._args[-1]},
    "CropResize": lambda old: {name: getattr(old, f"_{name}") for name in ("x", "y", "width", "height")},
    "RandomResizedCrop": _named("size scale ratio interpolation"),
    "RandomRotation": lambda old: {
        "angle_limits": old._args[0],
        "zoom_in": old._args[1],
        "zoom_out": old._args[2],
        "rotate_with_proba": old._rotate_with_proba,
    },
    "Rotate": _named("rotation_degrees zoom_in zoom_out"),
    "RandomBrightness": _jitter("brightness"),
    "RandomContrast": _jitter("contrast"),
    "RandomSaturation": _jitter("saturation"),
    "RandomHue": _jitter("hue"),
    "RandomColorJitter": _named("brightness contrast saturation hue"),
    "RandomLighting": lambda old: {"alpha": old._alpha},
}


def adopt(block: BlockLike, saved: dict[str, object]) -> None:
    """Make `block`, which has not been through `__init__`, the one whose attributes MXNet saved."""
    held = vars(block)
    held.update({name: value for name, value in saved.items() if name not in _DROPPED})
    if "_prefix" not in held:  # 2.0 has no names.
        held["_prefix"], held["_params"] = _BlockScope.create(None, None, block._alias())
        held["_name"] = held["_prefix"].removesuffix("_")
    params: ParameterDict = held["_params"]
    scope = _BlockScope(held["_prefix"], params, bool(saved.get("_empty_prefix")))
    scope._counter.update(getattr(held.get("_scope"), "_counter", {}))
    held["_scope"] = scope
    block._introduce()
    members: list[tuple[str, BlockLike | Parameter]] = [*block._children.items(), *block._reg_params.items()]
    for key, member in members:
        if "_identity" in vars(member):  # In a cycle of references, it may be still to come.
            member._identity.attach(block._identity, key)
    cls = next((each for each in type(block).__mro__ if each.__name__ in _ARGUMENTS and is_ours(each)), None)
    if cls is not None:
        with record.paused(), NameManager():
            like = cls(**_ARGUMENTS[cls.__name__](SimpleNamespace(**saved)))
        held.update(
            {key: each for key, each in vars(like).items() if key not in held and not _is_member(each)}
        )


def _is_member(value: object) -> bool:
    return isinstance(value, Parameter) or hasattr(value, "_reg_params")
