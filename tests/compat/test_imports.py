import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SCRIPT = """
from mxnet.gluon import *
import mxnet.contrib.ndarray, mxnet.device, mxnet.gluon.contrib.estimator.event_handler, mxnet.rnn.io
from mxnet.base import NDArrayHandle, _LIB, check_call, py_str
from mxnet.contrib.amp import amp
from mxnet.gluon.contrib.rnn.rnn_cell import LSTMPCell
from mxnet.gluon.parameter import Constant, DeferredInitializationError, ParameterDict
print(Trainer.__name__, loss.L2Loss.__name__, LSTMPCell is rnn.LSTMPCell, amp.init is mxnet.contrib.amp.init)
"""


def test_the_import_forms_of_published_packages():
    shim = {"PYTHONPATH": str(ROOT / "hybridviz" / "session" / "shim")}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=os.environ | shim, capture_output=True, text=True
    )
    assert done.stdout == "Trainer L2Loss True True\n", done.stderr


def printed(source):
    shim = {"PYTHONPATH": str(ROOT / "hybridviz" / "session" / "shim")}
    done = subprocess.run(
        [sys.executable, "-c", source], env=os.environ | shim, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


HOMES = """
import importlib, pickle, pkgutil, runtime
early = runtime.gluon.nn.Dense
print(early.__module__)
from mxnet.contrib import amp
import mxnet as mx
others = mx.Context, mx.MXNetError, mx.init.Xavier, mx.optimizer.Adam, mx.io.DataBatch, mx.np.ndarray
for cls in early, *others:
    print(cls.__module__)
print(mx.nd.__name__)
presented = set()
for found in pkgutil.walk_packages(runtime.__path__, "runtime."):
    if ".core." not in found.name:
        members = vars(importlib.import_module(found.name)).values()
        presented |= {cls for cls in members if isinstance(cls, type) and cls.__module__.startswith("mxnet.")}
assert all(pickle.loads(pickle.dumps(cls)) is cls for cls in presented)
from runtime.core.compat.module_paths import _HOMES
listed = {(f"mxnet.{home}", name) for _, home, names in _HOMES for name in names.split()}
print(*listed - {(cls.__module__, cls.__name__) for cls in presented})
"""


def test_classes_take_mxnets_paths_once_it_is_imported():
    paths = "gluon.nn.basic_layers context base initializer optimizer.optimizer io.io numpy ndarray"
    assert printed(HOMES) == ["runtime.gluon.nn.dense", *(f"mxnet.{path}" for path in paths.split())]


def test_what_importing_mxnet_brings_along():
    source = """
import importlib.metadata, multiprocessing, mxnet, http, urllib
print(multiprocessing.pool.Pool.__name__, urllib.request.quote("a b"), http.client.HTTP_PORT)
print(hasattr(urllib, "nothing"), importlib.metadata.version("mxnet"))
mxnet.use_dialect("2.0")
print(importlib.metadata.version("mxnet"))
"""
    assert printed(source) == ["Pool", "a%20b", "80", "False", "1.9.1", "2.0.0"]


def test_star_imports():
    source = """
from mxnet import *
from mxnet.ndarray.ndarray import *
print(ones(2).sum().asscalar(), metric.MSE().name, mod.Module.__name__)
from mxnet.symbol.symbol import *
from mxnet.optimizer.optimizer import *
from mxnet.gluon.parameter import *
print(type(zeros(1)).__name__, Adam().beta1, ParameterDict("a").prefix)
from mxnet.numpy.multiarray import *
print(arange(3).sum().item())
"""
    assert printed(source) == ["2.0", "mse", "Module", "Symbol", "0.9", "a", "3.0"]
