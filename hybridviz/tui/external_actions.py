"""The app's actions that open an editor, copy to the clipboard or write a picture."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from textual.app import SuspendNotSupported

from ..errors import InputError
from ..render.terminal import printable
from ..replay import Site
from ..structure.formatting import counted
from .external_programs import editor_command, free_path, line_now, run_editor
from .screen_sync import ShowingApp


class ExternalActions(ShowingApp):
    """The app's actions that open an editor (`e`), copy (`y`) and write a picture (`o`)."""

    def action_edit(self) -> None:
        with self.acting():
            pane = self.panes.current
            target = pane.target(pane.row) if pane.row is not None else None
            site = target if isinstance(target, Site) else self.debugger.moment.site
            if site is None:
                raise InputError("No line of source is selected.")
            site = replace(site, line=line_now(site, self.debugger.moment.log.sources.lines(site.file)))
            command = editor_command(site)
            try:
                with self.suspend():
                    failure = run_editor(command)
            except SuspendNotSupported:
                failure = run_editor(command)
            self.panes.panes["source"].rebuild()
            self.say(
                failure or f"Back from {site}." + " ^r runs the script again." * bool(self.debugger.live)
            )

    def action_copy(self) -> None:
        pane = self.panes.current
        if pane.row is None:
            self.say("Nothing is selected.")
            return
        text = printable(pane.copied())
        self.copy_to_clipboard(text)
        self.say(f"Copied {counted(len(text.splitlines()), 'line')} from {pane.TITLE}.")

    def action_write_picture(self) -> None:
        with self.acting():
            self.write_picture("")

    def write_picture(self, name: str) -> None:
        moment = self.debugger.moment
        path = (
            Path(name).expanduser()
            if name
            else free_path(f"{Path(moment.log.started.target).stem}-{moment.position}")
        )

        def draw() -> tuple[str, str]:
            from ..render.drawing.picture import format_of
            from ..render.pictures import render

            if format_of(path) == "html":
                render(moment.log, list(moment.findings), path)
            else:
                render(moment.log, list(moment.findings), path, at=moment.position)
            return f"Wrote {path}", "ok"

        self.work_on(f"Drawing {path}…", draw)
