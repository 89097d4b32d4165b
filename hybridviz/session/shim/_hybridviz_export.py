"""`python -m _hybridviz_export REQUEST SCRIPT [ARGS...]`: run a script, then export its model."""

import json
import os
import subprocess
import sys
import types

HYBRIDVIZ = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))


def recover(items: list[dict[str, object]]) -> object:
    """In a process of its own, as here `runtime` and `hybridviz` may be modules of the user's."""
    command = [sys.executable, "-P", "-m", "hybridviz.structure.for_export"]
    environment = os.environ | {"PYTHONPATH": os.path.dirname(HYBRIDVIZ)}
    done = subprocess.run(
        command, input=json.dumps(items).encode(), stdout=subprocess.PIPE, env=environment, check=True
    )
    return json.loads(done.stdout)


def main() -> None:
    shim, request = sys.modules["_hybridviz_shim"], json.loads(sys.argv[1])
    del sys.argv[:2]
    script = os.path.abspath(sys.argv[0])
    sys.path[: 0 if sys.flags.safe_path else 1] = [os.path.dirname(os.path.realpath(script))]
    shim.process.start()
    calls = shim.part(".exporting.model_search").Calls(for_training=request["format"] == "pytorch")
    # Unlike with runpy, the script's globals are still there if it calls `exit`.
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = script
    with open(script, "rb") as stream:
        code = shim.loading().compile_rewritten(stream.read(), script)
    try:
        exec(code, vars(module))
    except SystemExit as exit:
        if exit.code not in (None, 0):
            raise
    chosen = request["model"], {name: tuple(n) for name, n in request["shapes"].items()}, request["dtypes"]
    command = shim.part(".exporting.command")
    report = command.carry_out(lambda: calls.source(vars(module), *chosen), request, recover)
    with open(request["report"], "w", encoding="utf-8") as out:
        json.dump(report, out)


if __name__ == "__main__":
    main()
