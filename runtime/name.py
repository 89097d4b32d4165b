"""Automatic names for symbols."""

from .core.ir.naming import NameManager, Prefix

__all__ = ["NameManager", "Prefix"]
