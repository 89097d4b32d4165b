"""Where 2.0's `npx` functions take their arguments differently from the ops behind them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ...core.dialect import dialect
from ...core.errors import BadArgument


@dataclass(frozen=True, slots=True)
class Signature:
    order: str = ""  # of the positional arguments, by the op's names; empty if it is the op's own
    renamed: dict[str, str] = field(default_factory=dict)  # the op's name for each of 2.0's
    defaults: dict[str, Any] = field(default_factory=dict)


SIGNATURES = {
    "activation": Signature("data act_type", defaults={"act_type": "relu"}),
    "batch_dot": Signature(renamed={"a": "lhs", "b": "rhs"}),
    "batch_norm": Signature(
        renamed={"x": "data", "running_mean": "moving_mean", "running_var": "moving_var"}
    ),
    "convolution": Signature(
        "data weight bias kernel stride dilate pad num_filter num_group workspace no_bias cudnn_tune "
        "cudnn_off layout",
        defaults={"num_filter": 1},
    ),
    "deconvolution": Signature(
        "data weight bias kernel stride dilate pad adj target_shape num_filter num_group "
        "workspace no_bias cudnn_tune cudnn_off layout",
        defaults={"num_filter": 1},
    ),
    "fully_connected": Signature(
        "data weight bias num_hidden no_bias flatten", {"x": "data"}, {"no_bias": True}
    ),
    "group_norm": Signature("data gamma beta num_groups eps output_mean_var", defaults={"eps": 1e-3}),
    "log_softmax": Signature("data axis length temperature use_length dtype"),
    "one_hot": Signature(renamed={"data": "indices"}),
    "pick": Signature("data index axis mode keepdims"),
    "pooling": Signature(
        "data kernel stride pad pool_type pooling_convention global_pool cudnn_off p_value "
        "count_include_pad layout"
    ),
    "rnn": Signature(
        "data parameters state state_cell sequence_length mode state_size num_layers bidirectional "
        "state_outputs p use_sequence_length projection_size lstm_state_clip_min lstm_state_clip_max "
        "lstm_state_clip_nan"
    ),
    "softmax": Signature("data length axis temperature use_length dtype"),
}


def with_signature(function: Callable[..., Any], signature: Signature) -> Callable[..., Any]:
    names = signature.order.split()

    @functools.wraps(function)
    def adapted(*arguments: Any, **keywords: Any) -> Any:
        if not dialect.gluon2:
            return function(*arguments, **keywords)
        keywords = {signature.renamed.get(key, key): value for key, value in keywords.items()}
        if names:
            if len(arguments) > len(names) or keywords.keys() & names[: len(arguments)]:
                raise BadArgument(f"npx.{function.__name__} takes, once each: {', '.join(names)}")
            arguments, keywords = (), dict(zip(names, arguments)) | keywords
        keywords = signature.defaults | {key: value for key, value in keywords.items() if value is not None}
        if keywords.get("no_bias"):  # As in MXNet, this wins over a bias that is passed.
            keywords.pop("bias", None)
        return function(*arguments, **keywords)

    return adapted
