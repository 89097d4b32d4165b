"""Sparse storage, and the ops that keep to it."""
