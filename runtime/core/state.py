"""The modes that belong to one thread."""

from __future__ import annotations

import threading
from typing import Any

from .support.scopes import Setting


class ThreadState(threading.local):
    """Fields are typed loosely because their classes live in the layers above."""

    taping = False
    training = False
    loss_scale = 1.0  # what AMP has multiplied the loss by, inside `scale_loss`
    is_replaying = False  # a graph that ran as a whole runs again op by op, for its gradient
    is_reviewing = False  # a step that went wrong is gone over again, which must change nothing
    is_propagating = False  # gradients are on their way to the leaves, and need no lineage
    last_backward = 0  # the id of the newest array when a backward pass last ended
    is_paused = False  # nothing is recorded
    device: Any = None  # the Context of the innermost `with`
    trace: Any = None  # the Trace being built
    body_started = 0  # the id at which the innermost traced body of a loop or branch began
    symbolic = False  # a block is being called on Symbols outside any trace
    parameters: Any = None  # keeps those that a trace meets alive, until its graph is bound to them
    capture: Any = None  # the Capture that mirrors eager ops for the log
    reads: Any = None  # the Reads of the block that is being traced, while recording
    observer: Any = None  # what is told of each op in place of the recorder's value watch
    activations: Any = None  # the debugger's, which is told of each block's call and each graph's run
    graph: int | None = None  # the logged graph that is running
    frame: Any = None  # the innermost block call
    place: Any = None  # the Node of a graph whose op is running, or the Frame of one that is gone over again
    callers: Any = None  # the Callers of the loader that is at work
    depth = 0  # how many block calls are open
    user_op: str | None = None  # the user's own op that is running
    eager_code: Any = None  # the EagerCode of a trace that stands for what the blocks do eagerly
    chosen_modes: dict[
        str, Any
    ] = {}  # in such a trace, those that its code has entered; never changed in place
    inlines_functions = False  # a trace is for inference only, and looks inside an autograd.Function
    on_model_call: Any = None  # what is told of each outermost call of a block or a Module
    names: Any = None  # the NameManager of the innermost `with`
    node_attrs: Any = None  # the attributes that AttrScope adds to new nodes

    def using(self, **changes: Any) -> Setting:
        return Setting(self, changes)

    def aside(self) -> Setting:
        """A scope for work that is no part of the user's graph, such as running an initializer."""
        return self.using(
            taping=False, trace=None, body_started=0, capture=None, symbolic=False, is_propagating=False
        )


state = ThreadState()
