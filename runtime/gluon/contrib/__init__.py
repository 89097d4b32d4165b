"""Layers that MXNet 1.x kept outside its core. Each submodule loads on first use."""

from ...core.support.lazy_imports import lazy_members

__getattr__, __dir__ = lazy_members(globals())
