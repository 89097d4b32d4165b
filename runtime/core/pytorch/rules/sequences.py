"""Padded batches of sequences, and attention."""

from __future__ import annotations

from ...ops.ctc import CTCLoss
from ...ops.sequence import SequenceLast, SequenceMask, SequenceReverse
from ..code import Code, Default
from ..tensors import Tensor
from ..translator import Translator
from .table import by_support, rule, support, with_settings

by_support(
    {
        "_contrib_interleaved_matmul_selfatt_qk": "self_attention_scores",
        "_contrib_interleaved_matmul_selfatt_valatt": "self_attention_values",
        "_contrib_interleaved_matmul_encdec_qk": "cross_attention_scores",
        "_contrib_interleaved_matmul_encdec_valatt": "cross_attention_values",
        "_contrib_sldwin_atten_score": "window_attention_scores",
        "_contrib_sldwin_atten_context": "window_attention_values",
        "_contrib_sldwin_atten_mask_like": "window_attention_mask",
    },
    takes_integers=True,
)


@rule("SequenceMask")
def sequence_mask(b: Translator, op: SequenceMask, x: Tensor, lengths: Tensor | None = None) -> Code:
    if lengths is None:
        return x
    return support("sequence_mask")(x, lengths, dim=Default(op.axis, 0), value=Default(op.value, 0.0))


@rule("SequenceLast")
def sequence_last(b: Translator, op: SequenceLast, x: Tensor, lengths: Tensor | None = None) -> Code:
    if lengths is None:
        return x[:, -1] if op.axis else x[-1]
    return support("sequence_last")(x, lengths, dim=Default(op.axis, 0))


@rule("SequenceReverse")
def sequence_reverse(b: Translator, op: SequenceReverse, x: Tensor, lengths: Tensor | None = None) -> Code:
    if lengths is None:
        return x.flip(op.axis)
    return support("sequence_reverse")(x, lengths, dim=Default(op.axis, 0))


@rule("CTCLoss")
def ctc_loss(b: Translator, op: CTCLoss, x: Tensor, label: Tensor, *lengths: Tensor) -> Code:
    return with_settings("ctc_loss", op, x, label, **dict(zip(op.input_names()[2:], lengths)))
