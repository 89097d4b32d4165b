"""Adapters for the functions of `mx.npx` whose signatures changed between MXNet 1.9 and 2.0."""

from __future__ import annotations

import functools
from collections.abc import Callable

from ..core.compat.dialect import dialect
from ..core.errors import BadArgument
from .namespace import Result

# 2.0's parameters in order. `new=old` is one that it renamed; both names work in both dialects.
_PARAMETERS = {
    "activation": "data act_type",
    "batch_dot": "a=lhs b=rhs transpose_a transpose_b forward_stype",
    "batch_norm": "x=data gamma beta running_mean=moving_mean running_var=moving_var eps momentum fix_gamma "
    "use_global_stats output_mean_var axis cudnn_off",
    "convolution": "data weight bias kernel stride dilate pad num_filter num_group workspace no_bias "
    "cudnn_tune cudnn_off layout",
    "deconvolution": "data weight bias kernel stride dilate pad adj target_shape num_filter num_group "
    "workspace no_bias cudnn_tune cudnn_off layout",
    "fully_connected": "x=data weight bias num_hidden no_bias flatten",
    "group_norm": "data gamma beta num_groups eps output_mean_var",
    "log_softmax": "data axis length temperature use_length dtype",
    "one_hot": "data=indices depth on_value off_value dtype",
    "pick": "data index axis mode keepdims",
    "pooling": "data kernel stride pad pool_type pooling_convention global_pool cudnn_off p_value "
    "count_include_pad layout",
    "rnn": "data parameters state state_cell sequence_length mode state_size num_layers bidirectional "
    "state_outputs p use_sequence_length projection_size lstm_state_clip_min lstm_state_clip_max "
    "lstm_state_clip_nan",
    "softmax": "data length axis temperature use_length dtype",
}
_DEFAULTS: dict[str, dict[str, object]] = {
    "activation": {"act_type": "relu"},
    "convolution": {"num_filter": 1},
    "deconvolution": {"num_filter": 1},
    "fully_connected": {"no_bias": True},
    "group_norm": {"eps": 1e-3},
}


def in_both_dialects(function: Callable[..., Result]) -> Callable[..., Result]:
    """`function`, which has 1.9's signature, taking 2.0's too."""
    name = function.__name__
    if name not in _PARAMETERS:
        return function
    older = {each.partition("=")[0]: each.rpartition("=")[2] for each in _PARAMETERS[name].split()}

    @functools.wraps(function)
    def adapted(*arguments: object, **keywords: object) -> Result:
        keywords = {older.get(key, key): value for key, value in keywords.items()}
        if not dialect.gluon2:
            return function(*arguments, **keywords)
        positional = dict(zip(older.values(), arguments))
        if len(positional) < len(arguments) or positional.keys() & keywords:
            raise BadArgument(f"npx.{name} takes each of {', '.join(older)} at most once", op=name)
        given = (positional | keywords).items()
        keywords = _DEFAULTS.get(name, {}) | {
            k: value for k, value in given if value is not None or k == "axis"
        }
        if name == "fully_connected" and keywords["no_bias"]:
            keywords.pop("bias", None)  # 2.0 adds a bias only when told no_bias=False.
        return function(**keywords)

    return adapted
