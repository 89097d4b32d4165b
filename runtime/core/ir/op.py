"""The definition of an op, and the registry that every facade and file format reads."""

from __future__ import annotations

import typing
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

from ..compat.dialect import dialect
from ..errors import BadArgument, UnknownOperator, Unsupported, suggestion
from ..support.memo import Bounded, per_class
from .attributes import Reader, reader_for, spell
from .dtypes import CODE_BY_DTYPE
from .size import concrete, holds_size

# Settings of MXNet's own kernels, which never change a result.
TUNING_HINTS = frozenset({"cudnn_off", "cudnn_tune", "workspace"})


MAX_INTERNED = 4096
_PLAIN = frozenset({bool, int, str, type, type(None), *map(type, CODE_BY_DTYPE)})
_interned: Bounded[Hashable, Op] = Bounded(MAX_INTERNED)


def _is_whole(value: object) -> bool:
    """Whether it is a tuple of ints, such as a shape or an index."""
    if type(value) is not tuple:
        return False
    for each in value:  # noqa: SIM110
        if not (type(each) is int or each is None or each is ... or _is_whole(each)):
            return False
    return True


def interned(cls: type[Op], attributes: Mapping[str, object]) -> Any:
    """`cls(**attributes)`. An op is reused, since reading attributes costs more than a small kernel does."""
    key: tuple[object, ...] = cls, dialect.version, dialect.np_shape
    for name, value in attributes.items():
        # Equal values must mean the same, and -0.0 equals 0.0. Hashing a Size would record a guard.
        if (kind := type(value)) in _PLAIN or _is_whole(value):
            key += name, value, kind
        elif kind is float:
            key += name, value or str(value), kind
        else:
            return type.__call__(cls, **attributes)
    if (found := _interned.get(key)) is None:
        found = type.__call__(cls, **attributes)
        if cls.__init__ is Op.__init__:
            _interned.keep(key, found)
    return found


class _Interning(type):
    def __call__(cls: Any, /, *arguments: object, **attributes: object) -> Any:
        return super().__call__(*arguments, **attributes) if arguments else interned(cls, attributes)


@dataclass_transform(kw_only_default=True)
class Op(metaclass=_Interning):
    """An operator with its attributes set: immutable, and equal to any other made from the same ones.

    A subclass annotates its attributes in the order of MXNet's signature, and defines:

    - `relate(s, *types)`: its shape and dtype relations, stated once for both directions;
    - how it runs: a kernel, `compute(env, *arrays)`, or a composition, `expand(F, *operands)`;
    - with a kernel, its gradient: `gradient(F, grad, inputs, out)` written with other ops, which gives
      higher orders, or else `backward(env, grad, inputs, out)` on arrays.

    With several outputs, `grad` and `out` are tuples. A gradient gives one entry per input, and trailing
    entries may be left out. An entry is an operand, None, or a function that is called only if needed.
    """

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    npx: ClassVar[str | None] = None  # its name in `mx.npx`
    inputs: ClassVar[tuple[str, ...]] = ("data",)
    switches: ClassVar[dict[str, str]] = {}  # for an optional input, the attribute that calls for it
    outputs: ClassVar[tuple[str, ...]] = ()  # their names, if not "output" or numbered
    variadic: ClassVar[bool] = False
    spells_num_args: ClassVar[bool] = True  # whether files count a variadic op's inputs in `num_args`
    signature: ClassVar[tuple[str, ...]] = ()  # the positional order of attributes, if not as annotated
    auxiliary: ClassVar[tuple[str, ...]] = ()  # inputs that hold state, which the kernel may overwrite
    differentiable: ClassVar[bool] = True
    is_random: ClassVar[bool] = False
    reads_train_mode: ClassVar[bool] = False
    is_dynamic: ClassVar[bool] = False  # an output size depends on values
    is_internal: ClassVar[bool] = False  # MXNet has no such operator
    ignored: ClassVar[frozenset[str]] = TUNING_HINTS
    synonyms: ClassVar[dict[str, str]] = {}  # what some MXNet versions call an attribute
    keeps_none: ClassVar[frozenset[str]] = frozenset()  # attributes for which None is not the default
    always_spelled: ClassVar[tuple[str, ...]] = ()  # attributes that files hold even at their defaults
    at_least: ClassVar[dict[str, int]] = {}  # 1 for an attribute that must be positive, 0 if it may be zero

    def __init__(self, **attributes: object) -> None:
        readers, given, sized = schema_of(type(self)), {}, {}
        for key, value in attributes.items():
            key = self.synonyms.get(key, key)
            if key not in readers:
                self._refuse_unless_ignored(key)
                continue
            if (is_nested := type(value) not in _PLAIN and not _is_whole(value)) and holds_size(value):
                sized[key] = value
            is_none = value is None or (type(value) is str and value == "None")
            if is_none and hasattr(type(self), key) and key not in self.keeps_none:
                continue
            try:
                given[key] = readers[key](concrete(value) if is_nested else value)
            except (TypeError, ValueError, OverflowError) as error:
                message = f"{self.name}: {key}={value!r:.200} is not valid: {error!s:.200}"
                raise BadArgument(message, op=self.name, argument=key) from None
        vars(self).update(given)
        for key in required_attributes(type(self)):
            if key not in given:
                raise BadArgument(f"{self.name} needs the argument {key!r}", op=self.name, argument=key)
        self.given: dict[str, Any] = given
        self.sized = sized  # the attributes that hold Sizes, as the user wrote them
        self._key = (type(self), *[(key, value, type(value)) for key, value in sorted(given.items())])
        self._hash = hash(self._key)
        for key, least in self.at_least.items():
            if getattr(self, key) < least:
                raise self.invalid(f"{key} must {'be positive' if least else 'not be negative'}")
        self.validate()

    def _refuse_unless_ignored(self, key: str) -> None:
        # Files say how many inputs there are, and where an array was made; the caller knows both.
        takes_context = not self.inputs or "ctx" in self.signature
        is_implied = (key == "num_args" and self.variadic) or (key == "ctx" and takes_context)
        if key not in self.ignored and not is_implied and not self.reads_no_attributes():
            known = schema_of(type(self))
            hint = suggestion(key, known) or (f" It takes: {', '.join(known)}." if known else "")
            raise BadArgument(f"{self.name} has no argument {key!r}.{hint}", op=self.name, argument=key)

    def reads_no_attributes(self) -> bool:
        """MXNet never looks at the keywords of such an op, and published models pass stray ones."""
        return not schema_of(type(self)) and not self.name.startswith(("_np", "_linalg"))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Op) and self._key == other._key

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{key}={text}' for key, text in self.spelled().items())})"

    def __reduce__(self) -> tuple[object, ...]:
        return _rebuild, (self.name, self.given)

    def replace(self, **changes: object) -> Self:
        return type(self)(**self.given | changes)

    def validate(self) -> None:
        """Raise `self.invalid(...)` for attributes that make no sense together."""

    def invalid(self, problem: str) -> BadArgument:
        return BadArgument(f"{self.name}: {problem}", op=self.name)

    def input_names(self) -> tuple[str, ...]:
        """The inputs that these attributes call for."""
        if not (switches := self.switches):
            return self.inputs
        return tuple([name for name in self.inputs if name not in switches or getattr(self, switches[name])])

    def auxiliary_names(self) -> tuple[str, ...]:
        return self.auxiliary

    @property
    def output_count(self) -> int:
        return 1

    @property
    def saved_count(self) -> int:
        """How many more outputs follow, hidden from users, for the gradient."""
        return 0

    def output_names(self) -> Sequence[str]:
        count = self.output_count
        names = self.outputs or (["output"] if count == 1 else [f"output{index}" for index in range(count)])
        return names[:count]

    @property
    def subgraphs(self) -> tuple[Any, ...]:
        """The `Graph`s in the attribute `graphs`. The inputs of each match the node's, one to one."""
        graphs: tuple[Any, ...] = self.given.get("graphs", ())
        return graphs

    def attribute_names(self) -> Iterable[str]:
        return schema_of(type(self))

    def spelled(self) -> dict[str, str]:
        """The attributes as symbol files hold them."""
        items = [*((key, getattr(self, key)) for key in self.always_spelled), *sorted(self.given.items())]
        return {key: spell(value) for key, value in items if key != "graphs"}

    def relate(self, *arguments: Any, **unused: Any) -> Any:
        raise NotImplementedError

    def compute(self, *arguments: Any, **unused: Any) -> Any:
        raise NotImplementedError

    def expand(self, *arguments: Any, **unused: Any) -> Any:
        raise NotImplementedError

    def launch(self, *arguments: Any, **unused: Any) -> Any:
        """For users' code only: `launch(env, *arrays)` gives (outputs, a function from their gradients)."""
        raise NotImplementedError

    def gradient(self, *arguments: Any, **unused: Any) -> Any:
        raise Unsupported(f"the gradient of {self.name} is not supported", op=self.name)

    def backward(self, *arguments: Any, **unused: Any) -> Any:
        raise NotImplementedError

    def portable(self, *arguments: Any, **unused: Any) -> Any:
        """`portable(F, *operands)` says the same in ops that MXNet can load; None if it loads this one."""
        return None

    @property
    def is_open(self) -> bool:
        """Whether an attribute leaves an output size to inference, as 0 does in `zeros((0, 8))`."""
        return False

    def closed(self, shape: tuple[int, ...]) -> Op:
        """For an open op: the same op, given the shape that inference found."""
        raise NotImplementedError

    def divergence(self, shapes: Sequence[Any]) -> tuple[str, dict[str, Any]] | None:
        """The row of the divergence table, with its details, that inputs of these shapes meet."""
        return None

    def write_back(self, base: Any, view: Any) -> tuple[Op, tuple[Any, ...]]:
        """For an op that can give a view: the op and inputs that rebuild `base` around a changed `view`."""
        raise NotImplementedError


@per_class
def defines(cls: type[Op], method: str) -> bool:
    return getattr(cls, method) is not getattr(Op, method)


@per_class
def schema_of(cls: type[Op]) -> dict[str, Reader]:
    """Each attribute's reader, in signature order."""
    hints = typing.get_type_hints(cls)
    return {key: reader_for(hint) for key, hint in hints.items() if typing.get_origin(hint) is not ClassVar}


@per_class
def required_attributes(cls: type[Op]) -> tuple[str, ...]:
    return tuple(key for key in schema_of(cls) if not hasattr(cls, key))


REGISTRY: dict[str, type[Op]] = {}
OpClass = TypeVar("OpClass", bound=type[Op])


def op(name: str, *aliases: str, npx: str | None = None) -> Callable[[OpClass], OpClass]:
    """Register a class under its name in symbol files and its other names in `mx.nd` and `mx.sym`."""

    def register(cls: OpClass) -> OpClass:
        cls.name, cls.aliases, cls.npx = name, aliases, npx
        for each in (name, *aliases, *([f"_npx_{npx}"] if npx else [])):
            if REGISTRY.setdefault(each, cls) is not cls:
                raise ValueError(f"two ops are named {each}")
        return cls

    return register


def derive(base: OpClass, name: str, *aliases: str, npx: str | None = None, **members: object) -> OpClass:
    """Register a subclass of `base` with these class members, for families that are defined by a table."""
    members = {key: staticmethod(value) if callable(value) else value for key, value in members.items()}
    cls: OpClass = type(name, (base,), {"__module__": base.__module__, "__doc__": base.__doc__, **members})  # type: ignore[assignment]
    return op(name, *aliases, npx=npx)(cls)


def lookup(name: str) -> type[Op]:
    if name not in REGISTRY:
        raise UnknownOperator(f"the operator {name!r} is not supported.{suggestion(name, REGISTRY)}", op=name)
    return REGISTRY[name]


def _rebuild(name: str, given: dict[str, object]) -> Op:
    return lookup(name)(**given)
