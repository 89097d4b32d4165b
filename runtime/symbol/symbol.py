"""`Symbol`, which stands for outputs of a graph, and the functions that make, group and load Symbols."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from ..attribute import checked_attributes
from ..core.devices import Context, as_device
from ..core.dispatch import Handle, need_value
from ..core.errors import BadArgument, KindMismatch, NotImplementedForSymbol, suggestion
from ..core.formats import symbol_reader, symbol_writer
from ..core.formats.files import PathLike, replacing
from ..core.ir.dtypes import as_dtype, code_of
from ..core.ir.graph import Graph, Node, Value, Variable
from ..core.ir.naming import node_scope
from ..core.ir.size import concrete
from ..core.record import here
from ..core.record.policy import permits
from ..core.sparse.arrays import check_stype
from ..core.support.lazy_imports import members_of_package
from ..core.trace.traced import Traced
from ..core.trace.tracer import tracing, value_of
from ..executor import ByName, Executor, GradReq
from ..frontend import nd_sym_functions, subscripts
from ..frontend.facade import Facade
from ..frontend.namespace import SYM, namespace_for
from ..frontend.type_aliases import DTypeLike
from . import binding, inference, rewriting

if TYPE_CHECKING:
    from ..frontend.array import Array
    from ..initializer import Initializer


def _needs_value(method: str, use: str) -> Callable[..., Any]:
    def forward(self: Symbol, *arguments: object, **keywords: object) -> object:
        array = namespace_for(False, self._namespace.numpy).wrap(need_value(self._handle, use))
        return getattr(array, method)(*arguments, **keywords)

    return forward


class Symbol(Facade):
    """One or more outputs of a symbolic graph. It has no values: `bind` it to arrays to run it."""

    _namespace, _kind = SYM, "Symbol"
    _handles: list[Handle]

    def __init__(self, handle: None) -> None:
        """MXNet's pickles make it with None, and then give it its state."""
        if handle is not None:
            raise BadArgument("a Symbol cannot be made from a handle; use mx.sym.var or an operator")

    @classmethod
    def _of(cls, handles: Sequence[Handle]) -> Self:
        symbol = object.__new__(cls)
        symbol._handles = list(handles)
        return symbol

    @classmethod
    def _from_values(cls, values: Sequence[Value]) -> Self:
        return cls._of([Traced(value) for value in values])

    @property
    def _handle(self) -> Any:
        if len(self._handles) != 1:
            raise BadArgument(
                f"{self!r} has {len(self)} outputs where one is needed; select one by its index"
            )
        return self._handles[0]

    def _as(self, *, symbolic: bool | None = None, numpy: bool | None = None) -> Any:
        if symbolic is None and numpy is not None:
            return namespace_for(True, numpy).facade._of(self._handles)
        return super()._as(symbolic=symbolic, numpy=numpy)

    @property
    def _values(self) -> list[Value]:
        return [value_of(handle) for handle in self._handles]

    @property
    def _graph(self) -> Graph:
        return Graph(self._values)

    @property
    def _node(self) -> Node | None:
        nodes = {value.node for value in self._values}
        return nodes.pop() if len(nodes) == 1 else None

    # Outputs and inputs

    @property
    def name(self) -> str | None:
        return self._node.name if self._node else None

    def __repr__(self) -> str:
        name = self.name or f"group [{', '.join(value.node.name for value in self._values)}]"
        return f"<{type(self).__name__} {name}>"

    def __len__(self) -> int:
        return len(self._handles)

    def __iter__(self) -> Iterator[Self]:
        return (self._of([handle]) for handle in self._handles)

    def __getitem__(self, key: Any) -> Self:
        """An output, by name, index or slice. Any other index of a single output indexes its elements."""
        if isinstance(key, str):
            names = self.list_outputs()
            if names.count(key) != 1:
                problem = "is ambiguous." if key in names else f"is not an output.{suggestion(key, names)}"
                raise BadArgument(f"{key!r} {problem}")
            return self._of([self._handles[names.index(key)]])
        if len(self) != 1:
            return self._of(self._handles[key] if isinstance(key, slice) else [self._handles[key]])
        if self._namespace.numpy:
            return subscripts.get_item(self, key)
        if _selects_only_output(key):
            if tracing.trace is not None and key != slice(None):
                permits("index-selects-output", index="[0]" if isinstance(key, int) else "[0:1]")
            return self._of(self._handles)
        if isinstance(key, int | slice) and not (tracing.trace or tracing.symbolic):
            raise IndexError(f"{self!r} has one output")
        self._array_only("indexing", IndexError if isinstance(key, int | slice) else KindMismatch)
        return subscripts.get_item(self, key)

    def __setitem__(self, key: object, value: object) -> None:
        self._array_only("item assignment", TypeError)
        subscripts.set_item(self, key, value)

    def list_outputs(self) -> list[str]:
        return [value.name for value in self._values]

    def list_inputs(self) -> list[str]:
        return [value.name for value in self._graph.inputs]

    def list_arguments(self) -> list[str]:
        return [value.name for value in inference.split_inputs(self._graph)[0]]

    def list_auxiliary_states(self) -> list[str]:
        return [value.name for value in inference.split_inputs(self._graph)[1]]

    def get_internals(self) -> Self:
        return self._from_values([value for node in self._graph.order for value in node.outputs])

    def get_inputs(self) -> Self:
        return self._from_values(list(self._graph.inputs))

    def get_children(self) -> Self | None:
        nodes = dict.fromkeys(value.node for value in self._values)
        values = [value for node in nodes for value in node.inputs]
        return self._from_values(values) if values else None

    def list_attr(self, recursive: bool = False) -> dict[str, str]:
        if recursive:
            raise BadArgument("list_attr(recursive=True) is not supported; use attr_dict()")
        return _attributes(self._node) if self._node else {}

    def attr(self, key: str) -> str | None:
        return self.list_attr().get(key)

    def attr_dict(self) -> dict[str, dict[str, str]]:
        return {node.name: attrs for node in self._graph.order if (attrs := _attributes(node))}

    def _set_attr(self, **attrs: str) -> None:
        for value in self._values:
            value.node.attrs.update(checked_attributes(attrs))

    def debug_str(self) -> str:
        """The graph as text, a node to a line."""
        lines = [
            f"{node.name} = {node.op!r} of {', '.join(value.name for value in node.inputs)}"
            if node.inputs
            else f"{node.name} = {'Variable' if node.is_variable else repr(node.op)}"
            for node in self._graph.order
        ]
        return "\n".join([*lines, f"outputs: {', '.join(self.list_outputs())}"])

    # New graphs from this one

    def __call__(self, *symbols: Symbol, name: str | None = None, **named: Symbol) -> Self:
        """This graph with other Symbols in place of its arguments. `name` renames the head."""
        graph = self._graph
        given = inference.by_name(graph, symbols, named)
        for key, each in given.items():
            if not isinstance(each, Symbol):
                raise KindMismatch(
                    f"a Symbol is composed with Symbols, but {key!r} is a {type(each).__name__}"
                )
        arguments = {key: value_of(each._handle) for key, each in given.items()}
        return self._from_values(rewriting.composed(graph, arguments, name))

    def _compose(self, *symbols: Symbol, **named: Any) -> None:
        self._handles = self(*symbols, **named)._handles

    def get_backend_symbol(self, backend: str) -> Self:
        """This graph with the regions that `backend` accepts as single nodes."""
        return self._from_values(rewriting.partitioned(self._graph, backend))

    def optimize_for(
        self,
        backend: str,
        args: Mapping[str, Array] | None = None,
        aux: Mapping[str, Array] | None = None,
        ctx: Context | None = None,
        shape_dict: inference.Shapes | None = None,
        type_dict: inference.Dtypes | None = None,
        stype_dict: Mapping[str, str] | None = None,
        skip_infer: bool = False,
        **options: object,
    ) -> Self:
        """Like `get_backend_symbol`, after checking the graph against the given arrays and shapes.

        `options` go to the backend.
        """
        graph, arrays = self._graph, {**(args or {}), **(aux or {})}
        shapes = {**(shape_dict or {}), **{name: array.shape for name, array in arrays.items()}}
        dtypes = {**(type_dict or {}), **{name: array.dtype for name, array in arrays.items()}}
        scope = None if skip_infer else inference.solve_partly(graph, shapes, dtypes)
        return self._from_values(rewriting.partitioned(graph, backend, scope, options))

    # Inference and execution

    def infer_shape(self, *shapes: Sequence[int] | None, **named: Sequence[int] | None) -> inference.Inferred:
        """The shapes of (arguments, outputs, auxiliary states), or three Nones and a warning."""
        return inference.infer_shapes(self._graph, shapes, named, partial=False)

    def infer_shape_partial(
        self, *shapes: Sequence[int] | None, **named: Sequence[int] | None
    ) -> inference.Inferred:
        return inference.infer_shapes(self._graph, shapes, named, partial=True)

    def infer_type(self, *dtypes: DTypeLike | None, **named: DTypeLike | None) -> inference.Inferred:
        """The dtypes of (arguments, outputs, auxiliary states), or three Nones and a warning."""
        return inference.infer_dtypes(self._graph, dtypes, named, partial=False)

    def infer_type_partial(self, *dtypes: DTypeLike | None, **named: DTypeLike | None) -> inference.Inferred:
        return inference.infer_dtypes(self._graph, dtypes, named, partial=True)

    def bind(
        self,
        ctx: Context | None,
        args: ByName[Array],
        args_grad: ByName[Array | None] | None = None,
        grad_req: GradReq = "write",
        aux_states: ByName[Array] | None = None,
        group2ctx: binding.Placement = None,
        shared_exec: Executor | None = None,
        static_alloc: bool = False,
    ) -> Executor:
        """An executor on the given arrays.

        Args:
            ctx: The device to run on.
            args, aux_states: Arrays by name, or in the order of `list_arguments` and `list_auxiliary_states`.
            args_grad: The arrays that receive gradients, given like `args`.
            grad_req: "write", "add" or "null": one for all arguments, or given like `args`.
            group2ctx: Not supported.
            shared_exec, static_alloc: Without effect, as they only tune MXNet's memory pool.
        """
        binding.refuse_placement(group2ctx)
        return Executor(self, as_device(ctx), args, args_grad, grad_req, aux_states)

    def simple_bind(
        self,
        ctx: Context | None,
        grad_req: GradReq = "write",
        type_dict: inference.Dtypes | None = None,
        stype_dict: Mapping[str, str] | None = None,
        group2ctx: binding.Placement = None,
        shared_arg_names: Sequence[str] | None = None,
        shared_exec: Executor | None = None,
        shared_buffer: dict[str, Any] | None = None,
        **shapes: Any,
    ) -> Executor:
        """An executor on new arrays of zeros, whose shapes are inferred from the keywords `shapes`.

        Args:
            ctx, grad_req, group2ctx: As for `bind`.
            type_dict, stype_dict: Dtypes and storage types of inputs, by name.
            shared_exec: An executor whose auxiliary states are reused.
            shared_arg_names: The arguments of `shared_exec` that are reused too, with their gradients.
            shared_buffer: Arrays to reuse where they fit, by name. The other arguments are added to it.
        """
        binding.refuse_placement(group2ctx)
        names, grads = shared_arg_names or (), {}
        shared: dict[str, Array | None] = dict(shared_buffer or {})
        if shared_exec is not None:
            shared |= shared_exec.aux_dict | {name: shared_exec.arg_dict.get(name) for name in names}
            grads = {name: shared_exec.grad_dict.get(name) for name in names}
        executor = binding.allocate(
            self, as_device(ctx), grad_req, shapes, type_dict or {}, shared, grads, stype_dict
        )
        if shared_buffer is not None:
            shared_buffer |= {name: array for name, array in executor.arg_dict.items() if name not in names}
        return executor

    _bind, _simple_bind = bind, simple_bind

    def eval(self, ctx: Context | None = None, **arrays: Array) -> list[Array]:
        return self.bind(as_device(ctx), arrays, aux_states=arrays).forward()

    # Files

    def tojson(self, remove_amp_cast: bool = True) -> str:
        return symbol_writer.dumps(rewriting.portable(self._graph), remove_amp_cast)

    def save(self, fname: PathLike, remove_amp_cast: bool = True) -> None:
        content = self.tojson(remove_amp_cast).encode()
        with replacing(fname) as stream:
            stream.write(content)

    def __getstate__(self) -> dict[str, str]:
        return {"handle": symbol_writer.dumps(self._values)}

    def __setstate__(self, saved: dict[str, str]) -> None:
        self._handles = [Traced(value) for value in symbol_reader.parse(saved["handle"])]

    def __copy__(self) -> Self:
        return self._from_values(self._values)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self._from_values(rewriting.copied(self._graph))

    # What arrays offer

    def _array_only(self, use: str, error: type[Exception] | None = None) -> None:
        if not permits("array-method-in-trace", use=use):
            raise (error or NotImplementedForSymbol)(f"{use} is available on NDArray only, not on a Symbol")

    reshape = nd_sym_functions.reshape_method

    def astype(self, dtype: DTypeLike | None, copy: bool = True, name: str | None = None) -> Self:
        return self._cast(as_dtype(dtype), copy, name)

    def detach(self) -> Self:
        self._array_only("detach()")
        return self._detached_in_trace()

    def copy(self) -> Self:
        self._array_only("copy()")
        return self._namespace.call("_copy", self)

    def as_in_context(self, context: Context) -> Self:
        self._array_only("as_in_context()")
        return self

    as_in_ctx = as_in_context

    def wait_to_read(self) -> None:
        self._array_only("wait_to_read()")

    asnumpy = _needs_value("asnumpy", "asnumpy()")
    asscalar = _needs_value("asscalar", "asscalar()")
    backward = _needs_value("backward", "backward()")
    __bool__ = _needs_value("__bool__", "a truth test (if, while, and, or)")
    __float__ = _needs_value("__float__", "float()")
    __int__ = _needs_value("__int__", "int()")


def _selects_only_output(key: object) -> bool:
    if isinstance(key, slice):
        return (key.start or 0, 1 if key.stop is None else key.stop, key.step or 1) == (0, 1, 1)
    return isinstance(key, int) and key == 0


def _attributes(node: Node) -> dict[str, str]:
    """As MXNet reports them: `lr_mult` and its kin under both spellings."""
    attrs = {**({} if node.is_variable else node.op.spelled()), **node.attrs}
    if node.op.variadic and node.op.spells_num_args and not node.op.subgraphs:
        attrs["num_args"] = str(len(node.inputs))
    for key in symbol_reader.BARE_USER_ATTRIBUTES:
        if found := attrs.get(f"__{key}__", attrs.get(key)):
            attrs[key] = attrs[f"__{key}__"] = found
    return attrs


def var(
    name: str,
    attr: Mapping[str, str] | None = None,
    shape: Sequence[int] | None = None,
    lr_mult: float | None = None,
    wd_mult: float | None = None,
    dtype: DTypeLike | None = None,
    init: Initializer | str | None = None,
    stype: str | None = None,
    **attrs: object,
) -> Symbol:
    """A named input of a graph.

    Args:
        name: What `bind`, `infer_shape` and parameter files call it.
        attr: Attributes for its node, as strings. Further keywords are too, and are spelled `__name__`.
        shape, dtype: What inference may assume of it.
        lr_mult, wd_mult: Factors on an optimizer's learning rate and weight decay.
        init: The initializer that Module uses for it.
        stype: The storage type of the array that `simple_bind` and Module make for it.
    """
    check_stype(stype or "default")
    if not isinstance(name, str):
        raise BadArgument(f"a variable's name must be a string, not {name!r}")
    if stray := next((key for key in attrs if not (key.startswith("__") and key.endswith("__"))), None):
        raise BadArgument(f"var has no argument {stray!r}; a user's attribute is spelled __{stray}__")
    dtype = None if dtype is None else as_dtype(dtype)
    sizes = None if shape is None else tuple(concrete(list(shape)))
    attrs |= {
        "__shape__": sizes,
        "__lr_mult__": lr_mult,
        "__wd_mult__": wd_mult,
        "__dtype__": None if dtype is None else code_of(dtype),
        "__init__": init if init is None or isinstance(init, str) else init.dumps(),
        "__storage_type__": {"default": 0, "row_sparse": 1, "csr": 2}.get(stype or ""),
    }
    spelled = {key: str(value) for key, value in attrs.items() if value is not None}
    declared = Variable(shape=inference.open_shape(sizes), dtype=dtype)
    node_attrs = {**(node_scope.node_attrs or {}), **checked_attributes(attr or {}), **spelled}
    node = Node(declared, (), name, attrs=node_attrs, site=here())
    return Symbol._from_values([Value(node)])


def Group(symbols: Sequence[Symbol]) -> Symbol:
    """A Symbol with the outputs of all of `symbols`."""
    if len(symbols) == 0 or not all(isinstance(each, Symbol) for each in symbols):
        raise KindMismatch("Group takes a list of Symbols")
    return type(next(iter(symbols)))._from_values([value for each in symbols for value in each._values])


def load(fname: PathLike) -> Symbol:
    return Symbol._from_values(symbol_reader.load(fname))


def load_json(json_str: str) -> Symbol:
    return Symbol._from_values(symbol_reader.parse(json_str))


__getattr__ = members_of_package(
    globals(),
    """Group Symbol Variable arange eye full histogram hypot linspace load load_json maximum minimum ones pow
    power split_v2 var zeros""",
)
