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
