"""Unrolling: converts between an array with a time axis and a list of steps, and handles padding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import TypeAlias

from ... import ndarray, symbol
from ...core.errors import AssertedShape, BadArgument
from ...frontend.facade import Facade, SameFacade
from ..base_block import Block
from ..calls import is_concrete
from .states import Stateful, States, zero_states

Series: TypeAlias = Facade | Sequence[Facade]  # one array with a time axis, or one for each step


def functions_for(array: Facade) -> ModuleType:
    """The `F` that takes `array`."""
    return symbol if array._namespace.symbolic else ndarray


@dataclass(frozen=True, slots=True)
class Timeline:
    """The length, layout and padding of the sequences in one call of `unroll`."""

    F: ModuleType
    length: int
    layout: str
    valid_length: Facade | None

    @classmethod
    def of(
        cls, inputs: Series, length: int | None, layout: str, valid_length: Facade | None = None
    ) -> Timeline:
        if "T" not in layout or "N" not in layout:
            raise BadArgument(
                f"layout must hold 'T' and 'N', as 'NTC' does, not {layout!r}", argument="layout"
            )
        first = inputs[0] if isinstance(inputs, list | tuple) and inputs else inputs
        if not isinstance(first, Facade):
            raise BadArgument(f"unroll takes an array or a list of arrays, not a {type(first).__name__}")
        found = length
        if not isinstance(inputs, Facade):
            found = len(inputs)
        elif is_concrete(inputs) or length is None:
            found = inputs.shape[layout.index("T")]
        if found is None or (length is not None and found != length):
            raise AssertedShape(f"cannot unroll {length} steps: with layout {layout!r} the input has {found}")
        return cls(functions_for(first), int(found), layout, valid_length)

    @property
    def axis(self) -> int:
        return self.layout.index("T")

    def steps(self, sequence: SameFacade | Sequence[SameFacade]) -> list[SameFacade]:
        if not isinstance(sequence, Facade):
            return list(sequence)
        parts = self.F.split(sequence, num_outputs=self.length, axis=self.axis, squeeze_axis=True)
        return [parts] if self.length == 1 else list(parts)

    def merged(self, sequence: SameFacade | Sequence[SameFacade]) -> SameFacade:
        return sequence if isinstance(sequence, Facade) else self.F.stack(*sequence, axis=self.axis)

    def arranged(
        self, sequence: SameFacade | Sequence[SameFacade], merge: bool | None
    ) -> SameFacade | Sequence[SameFacade]:
        """As one array, as a list, or with None as it is."""
        if merge is None:
            return sequence
        return self.merged(sequence) if merge else self.steps(sequence)

    def masked(self, sequence: SameFacade | Sequence[SameFacade]) -> SameFacade | Sequence[SameFacade]:
        """With `valid_length`, one array that is zero beyond each sample's end."""
        if self.valid_length is None:
            return sequence
        return self.F.SequenceMask(self.merged(sequence), **self._lengths, axis=self.axis)

    def reversed(self, steps: list[Facade]) -> list[Facade]:
        """Each sample's valid steps backwards. Its padding stays at the end."""
        if self.valid_length is None:
            return steps[::-1]
        time_major = Timeline(self.F, self.length, "TN", self.valid_length)
        return time_major.steps(self.F.SequenceReverse(time_major.merged(steps), **self._lengths))

    def final_states(self, history: list[list[Facade]]) -> list[Facade]:
        """Each sample's states after its last valid step."""
        if self.valid_length is None:
            return history[-1]
        return [self.F.SequenceLast(self.F.stack(*each, axis=0), **self._lengths) for each in zip(*history)]

    def first_states(self, cell: Stateful, sequence: Series, given: States | None) -> States:
        if given is not None:
            return given
        if isinstance(sequence, Facade):
            return zero_states(cell, sequence, self.layout.index("N"))
        return zero_states(cell, sequence[0], 0)

    def dropped(
        self, sequence: SameFacade | Sequence[SameFacade], rate: float
    ) -> SameFacade | Sequence[SameFacade]:
        """Dropout with one mask for all steps."""
        return self.F.Dropout(self.merged(sequence), p=rate, axes=(self.axis,)) if rate else sequence

    @property
    def _lengths(self) -> dict[str, object]:
        return {"sequence_length": self.valid_length, "use_sequence_length": True}


def dynamic_unroll(
    cell: Block,
    inputs: Facade,
    begin_state: States,
    drop_inputs: float = 0,
    drop_outputs: float = 0,
    layout: str = "TNC",
    valid_length: Facade | None = None,
) -> tuple[Facade, list[Facade]]:
    """Run `cell` over `inputs` in a loop of the graph, so that one graph serves every length.

    Args:
        cell: The recurrent cell.
        inputs: The sequences, as one array.
        begin_state: The list of initial states.
        drop_inputs, drop_outputs: Dropout rates, with one mask for all steps.
        layout: "TNC" or "NTC", for time (T), batch (N) and channels (C).
        valid_length: Each sample's length. Its outputs are zero beyond it, and its final states are taken
            there.
    """
    if layout not in ("TNC", "NTC"):
        raise BadArgument(f"layout must be 'TNC' or 'NTC', not {layout!r}", argument="layout")
    F = functions_for(inputs)
    timeline = Timeline(F, 0, "TN", valid_length)

    def turned(sequence: Facade) -> Facade:
        return sequence if layout == "TNC" else F.swapaxes(sequence, dim1=0, dim2=1)

    def step(data: Facade, states: list[Facade]) -> tuple[list[Facade], list[Facade]]:
        out, states = cell(data, states)
        return [out] if valid_length is None else [out, *states], list(states)

    stacked, states = F.contrib.foreach(
        step, timeline.dropped(turned(inputs), drop_inputs), list(begin_state)
    )
    outputs, *history = [stacked] if isinstance(stacked, Facade) else stacked
    if valid_length is not None:
        states = [F.SequenceLast(each, **timeline._lengths) for each in history]
    return turned(timeline.merged(timeline.masked(timeline.dropped(outputs, drop_outputs)))), states
