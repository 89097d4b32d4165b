"""The matrix products of multi-head attention."""

import math

import torch


def split_heads(x: torch.Tensor, heads: int, parts: int) -> tuple[torch.Tensor, ...]:
    """Each part as (batch * heads, time, depth).

    `x` is (time, batch, heads * parts * depth), with each head's parts together.
    """
    return x.unflatten(2, (heads, parts, -1)).flatten(1, 2).transpose(0, 1).unbind(2)


def self_attention_scores(qkv: torch.Tensor, *, heads: int) -> torch.Tensor:
    """Every query's scaled product with every key: (batch * heads, time, time)."""
    queries, keys, _ = split_heads(qkv, heads, 3)
    return queries / math.sqrt(queries.shape[-1]) @ keys.mT


def self_attention_values(qkv: torch.Tensor, attention: torch.Tensor, *, heads: int) -> torch.Tensor:
    """The values, mixed by `attention`: (time, batch, heads * depth)."""
    _, _, values = split_heads(qkv, heads, 3)
    return (attention @ values).transpose(0, 1).unflatten(1, (-1, heads)).flatten(2)


def cross_attention_scores(q: torch.Tensor, kv: torch.Tensor, *, heads: int) -> torch.Tensor:
    """Every query's scaled product with every key: (batch * heads, time, source)."""
    (queries,), (keys, _) = split_heads(q, heads, 1), split_heads(kv, heads, 2)
    return queries / math.sqrt(queries.shape[-1]) @ keys.mT


def cross_attention_values(kv: torch.Tensor, attention: torch.Tensor, *, heads: int) -> torch.Tensor:
    """The source's values, mixed by `attention`: (time, batch, heads * depth)."""
    _, values = split_heads(kv, heads, 2)
    return (attention @ values).transpose(0, 1).unflatten(1, (-1, heads)).flatten(2)


def window_steps(count: int, dilation: torch.Tensor, w: int, symmetric: bool) -> torch.Tensor:
    """The steps that each attends to, some outside the sequence: (time, head, window).

    They are the `w` before it, itself and, if `symmetric`, the `w` after it.
    """
    window = torch.arange(-w, w * symmetric + 1, device=dilation.device)
    return torch.arange(count, device=dilation.device)[:, None, None] + dilation.long()[:, None] * window


def sliding_windows(x: torch.Tensor, dilation: torch.Tensor, w: int, symmetric: bool) -> torch.Tensor:
    """From (batch, time, head, depth) to (batch, time, head, window, depth)."""
    steps = window_steps(x.shape[1], dilation, w, symmetric)
    inside, heads = steps.clamp(0, x.shape[1] - 1), torch.arange(x.shape[2], device=x.device)
    return x[:, inside, heads[:, None]] * (inside == steps).unsqueeze(-1)


def window_attention_scores(
    queries: torch.Tensor, keys: torch.Tensor, dilation: torch.Tensor, *, w: int, symmetric: bool
) -> torch.Tensor:
    """Each query's products with the keys in its window."""
    return (sliding_windows(keys, dilation, w, symmetric) @ queries.unsqueeze(-1)).squeeze(-1)


def window_attention_values(
    scores: torch.Tensor, values: torch.Tensor, dilation: torch.Tensor, *, w: int, symmetric: bool
) -> torch.Tensor:
    """The values in each window, mixed by `scores`."""
    return (scores.unsqueeze(-2) @ sliding_windows(values, dilation, w, symmetric)).squeeze(-2)


def window_attention_mask(
    scores: torch.Tensor, dilation: torch.Tensor, lengths: torch.Tensor, *, w: int, symmetric: bool
) -> torch.Tensor:
    """1 where both ends of a score lie within the sequence's length, else 0."""
    steps, ends = window_steps(scores.shape[1], dilation, w, symmetric), lengths.reshape(-1, 1, 1, 1)
    return ((steps >= 0) & (steps < ends) & (steps[..., w, None] < ends)).float()
