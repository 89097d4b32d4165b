"""The entry point of `python -m hybridviz`."""

from .cli import main

main(prog_name="hybridviz")
