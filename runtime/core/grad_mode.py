"""Autograd's modes: whether this thread tapes ops, and whether they act as in training."""

from .support.scopes import ThreadModes


class GradMode(ThreadModes):
    """This thread's autograd state."""

    taping = False
    training = False
    is_propagating = False  # gradients are on their way to the leaves, and need no lineage
    last_backward = 0  # the id of the newest array when a backward pass last ended


grad_mode = GradMode()
grad_mode.reset_aside("taping", "is_propagating")
