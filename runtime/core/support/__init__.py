"""Utilities that know nothing of MXNet: caches, scoped settings, lazy imports and formatting."""
