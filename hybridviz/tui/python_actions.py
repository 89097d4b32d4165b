"""The part of the app that joins the Python prompt to the paused script."""

from __future__ import annotations

from .messages import ChooseFrame, OpenPrompt
from .prompt import PYTHON, Prompt
from .screen_sync import ShowingApp


class PythonActions(ShowingApp):
    """The app's action that opens the Python prompt (`!`), and the handlers of the prompt's messages."""

    def action_python(self, text: str = "") -> None:
        with self.acting():
            self.debugger.show_paused_frame()
            self.panes.activate("python")
            self.prompt.open(PYTHON, text, [])

    def on_open_prompt(self, message: OpenPrompt) -> None:
        self.action_python(message.text)

    def on_choose_frame(self, message: ChooseFrame) -> None:
        with self.acting():
            self.say(self.debugger.choose_frame(message.frame), "")

    def on_prompt_asked(self, message: Prompt.Asked) -> None:
        def offer(length: int, words: list[str]) -> None:
            self.prompt.offer(message.text, length, words)
            self.say("  ".join(words) if len(words) != 1 else "", "dim")

        with self.acting():
            console = self.debugger.console
            if message.what == "run":
                console.run(message.text)
            elif message.what == "pasted":
                console.paste(message.text.split("\n"))
            elif message.what == "completed":
                console.complete(message.text, offer)
            else:
                console.interrupt()
