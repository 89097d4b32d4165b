"""Base classes that ops of several families share."""

from typing import ClassVar

from ._common import Array, Env, Op, Relations, Type


class Made(Op):
    """An op without inputs."""

    inputs: ClassVar[tuple[str, ...]] = ()
    differentiable = False


class KeepsType(Op):
    """An op whose result has the shape and the dtype of its one input."""

    def relate(self, s: Relations, data: Type) -> Type:
        return data


class KeepsData(Op):
    """An op whose result is its first input. Other inputs only matter to its gradient."""

    def compute(self, env: Env, data: Array, /, *others: Array) -> Array:
        return data


class MaybeSparse(Op):
    """An op that may give a sparse result, or a sparse gradient, though its inputs are dense."""

    @property
    def asked_stype(self) -> str | None:
        """The storage type of its result, where that does not depend on its inputs."""
        return None

    @property
    def is_sparse(self) -> bool:
        """Whether it does. It then runs by its form in `core/sparse`."""
        return self.asked_stype not in (None, "default")


class Counted(Op):
    """The base of ops that stand for other code, with any inputs and `count` outputs of unknown types."""

    variadic = True
    count: int

    @property
    def output_count(self) -> int:
        return self.count

    def relate(self, s: Relations, *inputs: Type) -> list[Type]:
        return [Type() for _ in range(self.count)]
