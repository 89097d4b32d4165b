"""Bounding boxes: overlap, suppression, matching, and their coding as offsets from anchors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from ._common import Array, ArrayModule, Env, Op, Relations, Type, op
from ._network import like_output

Format = Literal["corner", "center"]


def as_corners(xp: ArrayModule, boxes: Array, given: Format = "center") -> Array:
    """(left, top, right, bottom)."""
    if given == "corner":
        return boxes
    return xp.concatenate([boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2], axis=-1)


def as_centres(xp: ArrayModule, boxes: Array, given: Format = "corner") -> Array:
    """(x, y, width, height)."""
    if given == "center":
        return boxes
    return xp.concatenate([(boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]], axis=-1)


def _area(xp: ArrayModule, left: Array, top: Array, right: Array, bottom: Array) -> Array:
    area: Array = xp.maximum(right - left, 0) * xp.maximum(bottom - top, 0)
    return area


def _shared_area(xp: ArrayModule, a: Array, b: Array) -> Array:
    """Of boxes whose four corner coordinates run along the first axis."""
    return _area(xp, *map(xp.maximum, a[:2], b[:2]), *map(xp.minimum, a[2:], b[2:]))


def overlap(xp: ArrayModule, a: Array, b: Array) -> Array:
    """Intersection over union of corner boxes, which broadcast."""
    a, b = xp.moveaxis(a, -1, 0), xp.moveaxis(b, -1, 0)
    shared = _shared_area(xp, a, b)
    return xp.where(shared > 0, shared / (_area(xp, *a) + _area(xp, *b) - shared), 0)


def best_first(xp: ArrayModule, scores: Array) -> Array:
    return xp.argsort(-scores, kind="stable")


def survivors(
    xp: ArrayModule, boxes: Array, limit: float, classes: Array | None = None, most: float = math.inf
) -> Array:
    """The indices of corner boxes, given best first, that no better survivor of their class overlaps."""
    edges, kept = xp.ascontiguousarray(boxes.T), list[int]()
    areas, dropped = _area(xp, *edges), xp.zeros(len(boxes), bool)
    for best in range(len(boxes)):
        if len(kept) >= most:
            break
        if not dropped[best]:
            kept.append(best)
            shared = _shared_area(xp, edges[:, best], edges[:, best:])
            covered = shared / (areas[best] + areas[best:] - shared) > limit
            dropped[best:] |= covered if classes is None else covered & (classes[best:] == classes[best])
    return xp.asarray(kept, dtype="int64")


def greedy_matches(
    xp: ArrayModule, scores: Array, floor: float, most: float = math.inf
) -> list[tuple[int, int]]:
    """(row, column) pairs that score above `floor`, best first, using no row or column twice."""
    scores, pairs = xp.where(scores > floor, scores, -math.inf), list[tuple[int, int]]()
    while len(pairs) < min(most, *scores.shape):
        row, column = divmod(int(scores.argmax()), scores.shape[1])
        if scores[row, column] == -math.inf:
            break
        pairs.append((row, column))
        scores[row] = scores[:, column] = -math.inf
    return pairs


def encode(xp: ArrayModule, boxes: Array, anchors: Array) -> Array:
    """How far to move centre-form `anchors`, in their own sizes, and the log of how much to grow them."""
    sizes = anchors[..., 2:]
    return xp.concatenate(
        [(boxes[..., :2] - anchors[..., :2]) / sizes, xp.log(boxes[..., 2:] / sizes)], axis=-1
    )


def decode(xp: ArrayModule, offsets: Array, anchors: Array) -> Array:
    """The inverse of `encode`."""
    sizes = anchors[..., 2:]
    return xp.concatenate(
        [offsets[..., :2] * sizes + anchors[..., :2], xp.exp(offsets[..., 2:]) * sizes], axis=-1
    )


@op("_contrib_box_nms", "_contrib_box_non_maximum_suppression", npx="box_nms")
class BoxNms(Op):
    """Sort rows by score and drop those that a better box overlaps. The rows left over are filled with -1."""

    outputs = ("output0",)
    saved_count = 1
    overlap_thresh: float = 0.5
    valid_thresh: float = 0.0
    topk: int = -1
    coord_start: int = 2
    score_index: int = 1
    id_index: int = -1
    background_id: int = -1
    force_suppress: bool = False
    in_format: Format = "corner"
    out_format: Format = "corner"

    def validate(self) -> None:
        columns = [*range(self.coord_start, self.coord_start + 4), self.score_index]
        if min(columns) < 0 or len({*columns, self.id_index}) < 6:
            raise self.invalid("coord_start, score_index and id_index must name different columns")

    def relate(self, s: Relations, data: Type) -> list[Type]:
        like_output(s, data)
        *rows, width = s.min_rank(data, 2)
        needed = max(self.coord_start + 3, self.score_index, self.id_index) + 1
        s.check(lambda size: size >= needed, [width], f"each box needs {needed} columns")
        s.check_dtype(data, "f")
        return [data, s.tensor(rows, "int64")]

    @property
    def _coordinates(self) -> slice:
        return slice(self.coord_start, self.coord_start + 4)

    def _chosen(self, xp: ArrayModule, rows: Array) -> Array:
        scores, classes = rows[:, self.score_index], rows[:, self.id_index].astype("int64")
        valid = (scores > self.valid_thresh) & ((classes != self.background_id) | (self.id_index < 0))
        order = xp.flatnonzero(valid)[best_first(xp, scores[valid])][: self.topk if self.topk > 0 else None]
        boxes = as_corners(xp, rows[order, self._coordinates], self.in_format)
        by_class = self.id_index >= 0 and not self.force_suppress
        chosen: Array = order[survivors(xp, boxes, self.overlap_thresh, classes[order] if by_class else None)]
        return chosen

    def compute(self, env: Env, data: Array) -> Sequence[Array]:
        xp = env.xp
        if self.topk == 0:
            return data, xp.broadcast_to(xp.arange(data.shape[-2]), env.shapes[1])
        out, sources = xp.full_like(data, -1), xp.full(env.shapes[1], -1)
        for image in np.ndindex(data.shape[:-2]):
            chosen = self._chosen(xp, data[image])
            out[image][: len(chosen)], sources[image][: len(chosen)] = data[image][chosen], chosen
        if self.in_format != self.out_format:
            boxes = out[..., self._coordinates]
            converted = (as_corners if self.out_format == "corner" else as_centres)(xp, boxes)
            # As in MXNet, any box that starts below 0 is taken for filler, and left as it is.
            boxes[...] = xp.where(boxes[..., :1] < 0, boxes, converted)
        return out, sources

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Sequence[Array]) -> Array:
        xp, sources = env.xp, out[1]
        spread, kept = xp.zeros_like(grad), xp.nonzero(sources >= 0)
        spread[(*kept[:-1], sources[kept])] = grad[kept]
        return spread


@op("_contrib_box_iou", npx="box_iou")
class BoxIou(Op):
    """The intersection over union of every box in `lhs` with every box in `rhs`."""

    inputs = ("lhs", "rhs")
    differentiable = False
    format: Format = "corner"

    def relate(self, s: Relations, lhs: Type, rhs: Type) -> Type:
        s.same_dtype(lhs, rhs)
        s.equal(4, s.min_rank(lhs, 2)[-1], s.min_rank(rhs, 2)[-1])
        return s.tensor([*lhs.shape[:-1], *rhs.shape[:-1]], s.check_dtype(lhs, "f"))

    def compute(self, env: Env, lhs: Array, rhs: Array) -> Array:
        a, b = (as_corners(env.xp, each, self.format).reshape(-1, 4) for each in (lhs, rhs))
        return overlap(env.xp, a[:, None], b).reshape(env.shape)


@op("_contrib_box_encode", npx="box_encode")
class BoxEncode(Op):
    """Offsets from each anchor to the box of `refs` that it matches, and a mask of the positive samples."""

    output_count = 2
    inputs = ("samples", "matches", "anchors", "refs", "means", "stds")
    differentiable = False

    def relate(
        self, s: Relations, samples: Type, matches: Type, anchors: Type, refs: Type, means: Type, stds: Type
    ) -> list[Type]:
        s.same_dtype(anchors, samples, matches, refs, means, stds)
        batch, count = s.rank(s.same_shape(samples, matches), 2)
        s.expect(anchors, [batch, count, 4])
        s.expect(refs, [batch, s.unknown(), 4])
        s.expect(s.same_shape(means, stds), [4])
        return [anchors, anchors]

    def compute(
        self, env: Env, samples: Array, matches: Array, anchors: Array, refs: Array, means: Array, stds: Array
    ) -> Sequence[Array]:
        xp, positive = env.xp, (samples > 0.5)[..., None]
        chosen = xp.where(positive, matches[..., None], 0).astype("int64")
        if ((chosen < 0) | (chosen >= refs.shape[1])).any():
            raise self.invalid(f"a positive sample's match must be from 0 to {refs.shape[1] - 1}")
        offsets = encode(xp, as_centres(xp, xp.take_along_axis(refs, chosen, 1)), as_centres(xp, anchors))
        return xp.where(positive, (offsets - means) / stds, 0), xp.broadcast_to(positive, env.shape)


@op("_contrib_box_decode", npx="box_decode")
class BoxDecode(Op):
    """Corner boxes from offsets to `anchors`. A positive `clip` bounds the logarithm of their growth."""

    inputs = ("data", "anchors")
    differentiable = False
    std0: float = 1.0
    std1: float = 1.0
    std2: float = 1.0
    std3: float = 1.0
    clip: float = -1.0
    format: Format = "center"

    def relate(self, s: Relations, data: Type, anchors: Type) -> Type:
        s.same_dtype(data, anchors)
        _, count, width = s.rank(data, 3)
        s.equal(4, width, s.rank(anchors, 3)[2])
        s.equal(count, anchors.shape[1])
        return data

    def compute(self, env: Env, data: Array, anchors: Array) -> Array:
        xp = env.xp
        offsets = data * xp.asarray([self.std0, self.std1, self.std2, self.std3], dtype=data.dtype)
        if self.clip > 0:
            offsets[..., 2:] = xp.minimum(offsets[..., 2:], self.clip)
        # Every image uses the first set of anchors, as in MXNet.
        return as_corners(xp, decode(xp, offsets, as_centres(xp, anchors[:1], self.format)))


@op("_contrib_bipartite_matching", npx="bipartite_matching")
class BipartiteMatching(Op):
    """Pair rows with columns, best score first. Gives each row's column and each column's row, or -1."""

    output_count = 2
    differentiable = False
    is_ascend: bool = False
    threshold: float
    topk: int = -1

    def relate(self, s: Relations, data: Type) -> list[Type]:
        if s.outputs and s.outputs[0].dims:
            s.rank(data, s.outputs[0].rank + 1)
        *batch, rows, columns = s.min_rank(data, 2)
        return [s.tensor([*batch, size], s.check_dtype(data, "f")) for size in (rows, columns)]

    def compute(self, env: Env, data: Array) -> Sequence[Array]:
        xp, sign = env.xp, -1 if self.is_ascend else 1
        for_rows, for_columns = (xp.full(shape, -1) for shape in env.shapes)
        most = self.topk + 1 if self.topk > 0 else math.inf  # MXNet stops one match late.
        for image in np.ndindex(data.shape[:-2]):
            for row, column in greedy_matches(xp, sign * data[image], sign * self.threshold, most):
                for_rows[image][row], for_columns[image][column] = column, row
        return for_rows, for_columns
