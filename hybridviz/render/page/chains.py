"""Each size of a page, with the chain that decided it. Chains share their links."""

from __future__ import annotations

from collections.abc import Sequence

from ...origins import Stop, beyond, beyond_declaration
from ...replay import Log, Node, Param, Step, Value
from ...replay.chains import passed_on, site_of, telling_premises
from ...structure.sizes import param_shape, param_step, step_reason, step_title
from .citations import Citations
from .schema import DimRow, LinkRow, Table, Tables, TypeRow


class Chains:
    """Builds the rows of sizes and their chains, for one log.

    `nodes` numbers the nodes of the whole page, so that a link can lead to its op.
    """

    def __init__(self, log: Log, tables: Tables, citations: Citations, nodes: Table[Node]) -> None:
        self.log, self._tables, self._citations, self._nodes = log, tables, citations, nodes
        self._dims: dict[Step, DimRow] = {}

    def type_of(self, value: Value) -> int:
        if value.node.param:
            return self.type_of_param(value.node.param)
        steps, dtype = self.log.dims(value), self.log.latest(value.dtype_cell)
        dims = None if steps is None else tuple(map(self._dim, steps))
        return self._tables.types.add(TypeRow(dims, self._dim(dtype) if dtype else None))

    def type_of_param(self, param: Param) -> int:
        shape, dtype = param_shape(self.log, param, len(self.log.items)), param.at().dtype
        dims = None if shape is None else tuple(self._param_dim(param, *each) for each in enumerate(shape))
        return self._tables.types.add(TypeRow(dims, self._tables.dims.add(DimRow(dtype, 0, None, 0))))

    def _param_dim(self, param: Param, axis: int, size: int | None) -> int:
        if size is None or (step := param_step(self.log, param, axis, len(self.log.items))):
            return self._dim(None if size is None else step)
        learned = param.learned(axis)
        stops = [] if learned else beyond_declaration(self.log, param, axis, size)
        site = self._citations.site(self.log, learned.site if learned else param.site)
        link = LinkRow(str(size), "assigned" if learned else "declared", "", site, None, self._outside(stops))
        at = learned.position if learned else 0
        return self._tables.dims.add(DimRow(size, at, self._tables.links.add(link), 0))

    def _dim(self, step: Step | None) -> int:
        """Chains may be thousands of steps long, so what a step rests on is done first, without recursion."""
        stack = [step] if step else []
        while stack:
            if (last := stack[-1]) in self._dims:
                stack.pop()
                continue
            earlier = passed_on(last)
            if missing := [
                x for x in ([earlier] if earlier else telling_premises(last)) if x not in self._dims
            ]:
                stack += missing
            elif earlier:
                _, _, link, kept = self._dims[earlier]
                is_kept = last.node.role is None and bool(last.formula) and last.node is not earlier.node
                self._dims[last] = DimRow(last.value, last.position, link, kept + is_kept)
            else:
                self._dims[last] = DimRow(last.value, last.position, self._link(last), 0)
        return self._tables.dims.add(self._dims[step] if step else DimRow(None, 0, None, 0))

    def _link(self, step: Step) -> int:
        log = self.log
        rests = (self._tables.dims.add(self._dims[each]) for each in telling_premises(step))
        dims = (*rests, *self._outside(beyond(log, step)))
        site = self._citations.site(log, site_of(step))
        row = LinkRow(
            step.text, step_title(log, step), step_reason(log, step), site, self._nodes.add(step.node), dims
        )
        return self._tables.links.add(row)

    def _outside(self, stops: Sequence[Stop]) -> tuple[int, ...]:
        """Each stop beyond the model leads to the next."""
        dims: tuple[int, ...] = ()
        for stop in reversed(stops):
            site = self._citations.site(self.log, stop.site)
            link = self._tables.links.add(LinkRow(stop.text, stop.title, stop.reason, site, None, dims))
            dims = (self._tables.dims.add(DimRow(None, 0, link, 0)),)
        return dims
