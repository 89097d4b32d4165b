"""Recurrent layers."""

from .rnn_layer import *  # noqa: F403
