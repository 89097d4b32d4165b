"""Side effects of unhybridized blocks that an export must keep: autograd scopes and writes to parameters.

A hybridized block's graph knows nothing of `autograd.pause()`, and cannot write to a parameter.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..ir.graph import Node, Value
from ..ir.op import Op, lookup
from ..record import Frame


class EagerCode:
    """The side effects that one trace has met.

    `written` has the latest value of each variable that the code assigned to.
    """

    def __init__(self) -> None:
        self.written: dict[Value, Value] = {}
        self.chosen_modes: dict[str, bool] = {}  # those that the code has entered; never changed in place
        self.chosen_in: Frame | None = None
        self._paused: dict[Node, Frame | None] = {}  # with the call that paused
        self._detached: dict[Value, Value] = {}

    def in_chosen_mode(self, op: Op) -> Op:
        """`op` as it behaves in the mode that the code chose, whichever the model is then put in."""
        training = self.chosen_modes.get("training")
        if training is None or not op.reads_train_mode:
            return op
        if op.name == "Dropout":
            is_on = training or op.given.get("mode") == "always"
            return op.replace(mode="always") if is_on else op.replace(p=0)
        if not training and "BatchNorm" in op.name:
            return op.replace(use_global_stats=True)
        return op.replace(p=0) if not training and op.name == "RNN" else op

    def note(self, node: Node) -> None:
        if self.chosen_modes.get("taping") is False:
            self._paused[node] = self.chosen_in

    def read(self, value: Value, add: Callable[[Op, Sequence[Value]], Value]) -> Value:
        """No gradient flows into what was computed during a pause."""
        if value.node not in self._paused or self.chosen_modes.get("taping") is False:
            return value
        if value not in self._detached:
            self._detached[value] = add(lookup("BlockGrad")(), [value])
            if (frame := self._paused[value.node]) is None or frame.is_open:
                self._detached[value].node.frame = frame
        return self._detached[value]

    def write(self, before: Value, after: Value) -> None:
        """`before` is a parameter's variable, or a value that it was given earlier."""
        variable = next((each for each, latest in self.written.items() if latest == before), before)
        self.written[variable] = after
