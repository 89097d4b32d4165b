"""The lender changes whole modules, so each test runs in a process of its own."""

import subprocess
import sys
import textwrap
from pathlib import Path

ERA = Path(__file__).parents[2] / "hybridviz" / "session" / "shim" / "_hybridviz_era.py"
INSTALL = f"""
import importlib.util, sys
spec = importlib.util.spec_from_file_location("_hybridviz_era", {str(ERA)!r})
era = importlib.util.module_from_spec(spec)
spec.loader.exec_module(era)
notes = []
era.install(notes.append)
"""
# As in Python 3.12 and later without setuptools.
NO_DISTUTILS = """
import importlib.machinery, sys
class PathFinder(importlib.machinery.PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name.startswith("distutils") else super().find_spec(name, path, target)
sys.meta_path[:] = [importlib.machinery.BuiltinImporter, importlib.machinery.FrozenImporter, PathFinder]
"""


def printed(script, before=""):
    done = subprocess.run(
        [sys.executable, "-c", before + INSTALL + textwrap.dedent(script)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_removed_names_are_lent_and_noted_once():
    assert printed("""
        print("numpy" in sys.modules)
        import numpy as np
        from numpy import typeDict
        from collections import Iterable
        print(np.int is int, np.int is int, typeDict is np.sctypeDict, end=" ")
        print(np.asscalar(np.array([2.5])), isinstance([], Iterable))
        print(*notes)
    """) == [
        "False",
        "True True True 2.5 True",
        "numpy.typeDict collections.Iterable numpy.int numpy.asscalar",
    ]


def test_every_name_resolves_in_modules_that_were_loaded_before():
    assert printed(
        """
        for module, names in era.LENT.items():
            for name in names:
                getattr(importlib.import_module(module), name)
        print(numpy.in1d([[1, 2]], [2]).tolist(), numpy.asfarray([1], int).dtype, numpy.product([2, 3]))
        """,
        before="import numpy",
    ) == ["[False, True] float64 6"]


def test_libraries_and_feature_tests_see_the_modules_as_they_are():
    assert printed("""
        import collections, numpy as np, scipy.special, numpy.testing
        for asker in "numpy.lib", "scipy.stats", "typing":
            print(eval("getattr(np, 'float', None)", {"__name__": asker, "np": np}))
        print(hasattr(np, "float"), hasattr(collections, "Mapping"), "float" in dir(np), notes)
        print(np.float is float, hasattr(np, "float"), hasattr(np, "nonsense"), np.fft.__name__)
        print(type(np.__loader__).__name__)
    """) == ["None"] * 3 + ["False False False []", "True False False numpy.fft", "SourceFileLoader"]


def test_distutils_is_lent_where_python_lacks_it():
    assert printed(
        """
        from distutils.version import LooseVersion, StrictVersion
        from distutils.util import strtobool
        print(LooseVersion("1.10.0") > "1.9.1", LooseVersion("2.0.0b1").version, LooseVersion("1.6") == "1.6")
        print(StrictVersion("1.0b2") < StrictVersion("1.0.0"), StrictVersion("1.2.0"), strtobool("Off"))
        print(*notes)
        """,
        before=NO_DISTUTILS,
    ) == ["True [2, 0, 0, 'b', 1] True", "True 1.2 0", "distutils.version distutils.util"]
