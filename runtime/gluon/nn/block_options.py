"""The type of the keyword arguments that a layer passes on to `Block`."""

from __future__ import annotations

from typing import TypedDict

from ..parameter_dict import ParameterDict


class BlockOptions(TypedDict, total=False):
    """`Block`'s own constructor arguments."""

    prefix: str | None
    params: ParameterDict | None
