"""Export third-party models as PyTorch source, and count how many agree with our runtime.

    PYTHONPATH=ZOO_PACKAGES python -m benchmarks.export_zoo ZOO_FOLDER numeric|shapes [PATTERN...] [--keep FOLDER]

ZOO_FOLDER has `zoo.py`, which builds the models, and the lists `numeric.json` and `shapes.json`. Each model gets
that driver's seeded weights. One JSON line is printed for each, and then the counts.
"""

import argparse
import collections
import fnmatch
import importlib
import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import hybridviz


def export(zoo, name, folder, compares):
    import mxnet as mx

    from hybridviz.structure.plain import grouping_of
    from runtime.exporting import command, sources

    def find():
        net, specs = zoo.build(name)
        inputs = [spec and mx.nd.array(zoo.sample(*spec)) for spec in specs]
        net.initialize(mx.init.Zero())
        sources.of_block(net, inputs)  # Tracing sizes the weights without running the model.
        for key, param in sorted(zoo.structural(net).items()) if compares else ():
            if not isinstance(param, mx.gluon.Constant) and param.shape and all(param.shape):
                param.set_data(mx.nd.array(zoo.weight(key, param.shape)))
        return name, sources.of_block(net, inputs, inlines_functions=False)

    file = folder / f"{''.join(c if c.isalnum() else '_' for c in name)}.py"
    request = {"output": str(file), "format": "pytorch", "until": (), "compares": compares, "tolerance": 1e-4}
    report = command.carry_out(find, request, grouping_of)
    file.with_suffix(".safetensors").unlink(missing_ok=True)
    if problem := report.get("refused") or report.get("wrong") or report.get("not_run"):
        return {"outcome": "failed" if "not_run" in report else "refused", "why": problem}
    lint = subprocess.run(
        [sys.executable, "-m", "ruff", "check", "-q", "--isolated", "-n", file], capture_output=True
    )
    differences = report.get("differences", [])
    return {
        "outcome": "disagrees" if report.get("disagrees") else "lint" if lint.returncode else "exported",
        "lines": report["lines"],
        "relative": [each["relative"] for each in differences],
        "settled": [each["settled"] for each in differences if each["settled"] is not None],
        "remarks": [remark for each in differences for remark in each["remarks"]] + report["notes"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("list", choices=["numeric", "shapes"])
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--keep", type=Path, help="Leave the sources in this folder.")
    parser.add_argument("--no-check", action="store_true", help="Do not run the exports.")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    hybridviz.install()
    sys.path.insert(0, str(options.zoo))
    zoo, counts = importlib.import_module("zoo"), collections.Counter()
    names = json.loads((options.zoo / f"{options.list}.json").read_text())
    with tempfile.TemporaryDirectory() as scratch:
        for name in (name for name in names if any(fnmatch.fnmatch(name, each) for each in options.patterns)):
            start = time.perf_counter()
            result = export(zoo, name, options.keep or Path(scratch), not options.no_check)
            counts[result["outcome"]] += 1
            print(
                json.dumps({"name": name, "seconds": round(time.perf_counter() - start, 1), **result}),
                flush=True,
            )
    print(json.dumps(counts))


if __name__ == "__main__":
    main()
