"""Record real MXNet's answers to a suite's scenarios. Run it with a Python that has MXNet 1.9.1 or 2.0.0b1.

It answers those scenarios for that version that have no answer yet, and drops the answers of scenarios that
are gone. Other answers stay as they are. `recorded_answers.py` says how to write a scenario.
"""

import argparse
import importlib
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parent
sys.path[0] = str(TESTS.parent)

from tests.oracle import isolated, real_mxnet, version_of  # noqa: E402


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=sorted(path.parent.name for path in TESTS.glob("*/scenarios.py")))
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "names", nargs="*", default=[], metavar="NAME", help="instead, answer each whose name contains this"
    )
    choice.add_argument("--all", action="store_true", help="instead, answer them all again")
    arguments = parser.parse_args()

    mx = real_mxnet()
    suite, version = importlib.import_module(f"tests.{arguments.suite}.scenarios").SUITE, version_of(mx)
    chosen = [each for each in suite if each.version == version]
    for name in arguments.names:
        if not any(name in each.name for each in chosen):
            parser.error(f"no scenario for MXNet {version} has {name!r} in its name")
    if arguments.names:
        chosen = [each for each in chosen if any(name in each.name for name in arguments.names)]
    elif not arguments.all:
        chosen = [each for each in chosen if (each.name, version) not in suite.answers]

    failures = 0
    for scenario in chosen:
        answer, problem = isolated(scenario.run, mx)
        if problem:
            failures += 1
            print(f"FAILED {scenario.name}\n    {problem}", flush=True)
        else:
            suite.answers[scenario.name, version] = answer
    suite.save()
    print(f"{arguments.suite}: MXNet {version} answered {len(chosen) - failures} of {len(chosen)} scenarios")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
