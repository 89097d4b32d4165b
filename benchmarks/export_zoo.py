"""Export third-party models as PyTorch source, and count how many hold.

    PYTHONPATH=ZOO_PACKAGES python -m benchmarks.export_zoo ZOO_FOLDER numeric|shapes [PATTERN...]

ZOO_FOLDER has `zoo.py`, which builds the models, and the lists `numeric.json` and `shapes.json`. Each source
must pass ruff. With `--compare`, which `numeric` implies, it gets that driver's seeded weights, and its
outputs and gradients are compared with ours as `hybridviz export` does. Otherwise it is run without values,
and its outputs must have the shapes that MXNet gave. One JSON line is printed for each, then the counts.
"""

import argparse
import collections
import fnmatch
import importlib
import json
import subprocess
import sys
import time
import warnings
from pathlib import Path

import torch

import hybridviz
from hybridviz.structure.for_export import grouping_of

hybridviz.install()

import mxnet as mx  # noqa: E402

from runtime.core.errors import Unsupported  # noqa: E402
from runtime.core.trace.pytrees import leaves_of  # noqa: E402
from runtime.exporting import sources  # noqa: E402
from runtime.exporting.to_pytorch import to_pytorch  # noqa: E402


def built(zoo, name, has_values):
    net, specs = zoo.build(name)
    inputs = [spec and mx.nd.array(zoo.sample(*spec)) for spec in specs]
    net.initialize(mx.init.Zero())
    if has_values:
        sources.of_block(net, inputs)  # Tracing sizes the weights without running the model.
        for key, param in sorted(zoo.structural(net).items()):
            if not isinstance(param, mx.gluon.Constant) and param.shape and all(param.shape):
                param.set_data(mx.nd.array(zoo.weight(key, param.shape)))
    return net, inputs


def output_shapes(source, class_name, inputs):
    """On the meta device, which computes nothing; on the CPU for a model whose steps depend on values."""
    namespace = {}
    exec(source, namespace)

    def on(device):
        with torch.device(device), torch.no_grad():
            given = [x if x is None else torch.tensor(x.asnumpy()) for x in inputs]
            return [list(x.shape) for x in leaves_of(namespace[class_name]().eval()(*given)) if x is not None]

    try:
        return on("meta")
    except RuntimeError:
        return on("cpu")


def outcome(zoo, name, expected, compares, folder):
    net, inputs = built(zoo, name, compares)
    request = {"output": "model.py", "compares": compares, "tolerance": 1e-4}
    try:
        report, contents = to_pytorch(sources.of_block(net, inputs, for_training=True), request, grouping_of)
    except Unsupported as error:
        return {"outcome": "refused", "why": str(error)}
    source, differences = contents["model.py"], report.get("differences", [])
    if folder:
        (folder / f"{''.join(c if c.isalnum() else '_' for c in name)}.py").write_bytes(source)
    lint = subprocess.run(
        [sys.executable, "-m", "ruff", "check", "-q", "--isolated", "-"], input=source, capture_output=True
    )
    if compares:
        disagrees = report["disagrees"]
    else:
        disagrees = output_shapes(source, report["class"], inputs) != expected["outputs"]
    return {
        "outcome": "disagrees" if disagrees else "fails ruff" if lint.returncode else "exported",
        "lines": report["lines"],
        "relative": [
            each["relative"] if each["settled"] is None else [each["relative"], each["settled"]]
            for each in differences
        ],
        "remarks": [
            *(x for each in differences for x in each["remarks"]),
            *report["notes"],
            *filter(None, [report.get("not_run")]),
        ],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("list", choices=["numeric", "shapes"])
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--compare", action="store_true")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Write the sources there.")
    options = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    sys.path.insert(0, str(options.zoo))
    zoo, counts = importlib.import_module("zoo"), collections.Counter()
    for name, expected in json.loads((options.zoo / f"{options.list}.json").read_text()).items():
        if any(fnmatch.fnmatch(name, each) for each in options.patterns):
            start = time.perf_counter()
            try:
                result = outcome(
                    zoo, name, expected, options.compare or options.list == "numeric", options.keep
                )
            except Exception as error:
                result = {"outcome": "failed", "why": f"{type(error).__name__}: {error}"}
            counts[result["outcome"]] += 1
            print(
                json.dumps({"name": name, "seconds": round(time.perf_counter() - start, 1), **result}),
                flush=True,
            )
    print(json.dumps(counts))


if __name__ == "__main__":
    main()
