"""Calling real MXNet, for the scripts that run with a Python that has it."""

import json
import os


def real_mxnet():
    """The module. One thread makes its results repeatable, and its errors come from the call at fault."""
    os.environ |= {"MXNET_ENGINE_TYPE": "NaiveEngine", "OMP_NUM_THREADS": "1"}
    import mxnet

    return mxnet


def version_of(mx):
    """Either 1.9 or 2.0, as text."""
    return mx.__version__[:3]


def isolated(function, *arguments):
    """(result, None) or (None, the problem), as JSON from a child process: some calls crash MXNet."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        try:
            text = json.dumps([function(*arguments), None])
        except Exception as error:
            text = json.dumps([None, f"{type(error).__name__}: {str(error).strip()[-300:]}"])
        with os.fdopen(writer, "w") as stream:
            stream.write(text)
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as stream:
        text = stream.read()
    os.waitpid(child, 0)
    return json.loads(text) if text else (None, "MXNet crashed")
