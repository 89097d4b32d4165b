"""The arrays of the paused script, under the names that the log has for them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...errors import InputError
from ...replay import Param
from ...replay.names import spellings
from ...session.live import LiveScript
from ..state.moment import Moment
from .array_source import Array, Fail


class LiveArrays:
    title, view_title = "Live arrays", "Its values now"

    def __init__(self, live: LiveScript, moment: Moment) -> None:
        self._live, self._moment = live, moment

    def arrays(self, take: Callable[[list[Array]], None], fail: Fail) -> None:
        def named(answer: dict[str, Any]) -> None:
            take([self._array(number, *each) for number, each in enumerate(answer["arrays"])])

        self._ask(named, fail, do="list")

    def look(
        self, array: Array, index: list[Any], take: Callable[[dict[str, Any]], None], fail: Fail
    ) -> None:
        self._ask(take, fail, do="look", array=array.number, index=index)

    def _ask(self, take: Callable[[dict[str, Any]], None], fail: Fail, **question: Any) -> None:
        try:
            self._live.ask(lambda said: fail(said["error"]) if "error" in said else take(said), **question)
        except InputError as error:
            fail(str(error))

    def _array(
        self, number: int, kind: str, name: str, shape: list[int], dtype: str, ids: list[int]
    ) -> Array:
        log, subject = self._moment.log, self._moment.subject
        if kind == "parameter" and ids and (param := log.params.get(ids[0])):
            grad = ".grad" * name.endswith(".grad")
            aliases = [each + grad for each in sorted({param.short_path, *spellings(param)})]
            return Array(number, kind, param.path + grad, shape, aliases, param is subject)
        if kind == "value" and (node := log.node(*ids[:2])):
            aliases = [node.name, f"{node.name}_output", *sorted(spellings(node.layer) if node.layer else ())]
            is_current = node.outputs[min(ids[2], len(node.outputs) - 1)] is subject
            return Array(number, kind, f"output of {node.title}", shape, aliases, is_current)
        is_result = kind == "op" and name == "output" and subject is not None
        return Array(number, kind, name, shape, (), is_result and not isinstance(subject, Param))
