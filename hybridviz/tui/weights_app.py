"""`hybridviz debug` on a parameter file: the array browser alone."""

from __future__ import annotations

from ..weights import WeightFile
from .screens.arrays import ArraysScreen
from .screens.file_arrays import FileArrays
from .themes import ThemedApp
from .typeahead import OrderedKeysApp


class WeightsApp(OrderedKeysApp, ThemedApp):
    """An app that shows only the array browser."""

    CSS_PATH = "debugger.tcss"
    CSS = "ArraysScreen.alone > Container { width: 100%; max-height: 100%; }"
    TITLE = "hybridviz"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, file: WeightFile) -> None:
        super().__init__()
        self._source = FileArrays(file.path.name, lambda: file)

    def on_mount(self) -> None:
        self.push_screen(ArraysScreen(self._source).add_class("alone"), lambda _: self.exit())
