"""`python -m _hybridviz_export REQUEST SCRIPT [ARGS...]`: run a script, then export its model."""

import json
import os
import sys
import types


def main() -> None:
    shim, request = sys.modules["_hybridviz_shim"], json.loads(sys.argv[1])
    del sys.argv[:2]
    script = os.path.abspath(sys.argv[0])
    sys.path[: 0 if sys.flags.safe_path else 1] = [os.path.dirname(os.path.realpath(script))]
    shim.process.start()
    calls = shim.part(".exporting.finding").Calls()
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
    report = shim.part(".exporting.command").carry_out(lambda: calls.source(vars(module), *chosen), request)
    with open(request["report"], "w", encoding="utf-8") as out:
        json.dump(report, out)


if __name__ == "__main__":
    main()
