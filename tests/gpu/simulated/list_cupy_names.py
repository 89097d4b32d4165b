"""Write `cupy-14.json`, the names and parameters that CuPy has. It needs CuPy, but no device."""

import inspect
import json
import re
from pathlib import Path

import cupy
import cupyx.scipy.special
import numpy as np
import scipy.special


def parameters(function):
    """The names, space-separated; None where any may be taken, or CuPy does not say."""
    try:
        found = inspect.signature(function).parameters.values()
        text = " ".join("**" if each.kind is each.VAR_KEYWORD else each.name for each in found)
    except (TypeError, ValueError):
        written = re.match(r"[\w.]+\((.*)\)", function.__doc__ or "")
        text = " ".join(re.findall(r"(\*\*|\w+)(?:=[^,]*)?(?:,|$)", written[1])) if written else "**"
    return None if "**" in text else text


def surface(theirs, host):
    names = [name for name in dir(theirs) if name[0] != "_" and hasattr(host, name)]
    return {name: parameters(each) if callable(each := getattr(theirs, name)) else None for name in names}


if __name__ == "__main__":
    pairs = {
        "cupy": (cupy, np),
        "linalg": (cupy.linalg, np.linalg),
        "special": (cupyx.scipy.special, scipy.special),
        "ndarray": (cupy.ndarray, np.ndarray),
        "RandomState": (cupy.random.RandomState, np.random.RandomState),
    }
    lines = [f'"{name}": {json.dumps(surface(*pair))}' for name, pair in pairs.items()]
    Path(__file__).with_name("cupy-14.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
