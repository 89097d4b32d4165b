"""Check that files pass between this runtime and real MXNet with the same outputs, in either direction.

    python tests/formats/exchange.py write FOLDER     with one of the two as `mxnet`
    python tests/formats/exchange.py read FOLDER      with the other

Add `2.0` to either to select that dialect here. Run the first with `hybridviz run` to write our files.
"""

import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[2])

import mxnet as mx  # noqa: E402
import numpy as np  # noqa: E402

from tests.control_flow.programs import PROGRAMS, listed  # noqa: E402
from tests.waves import wave  # noqa: E402

SHAPES = {"x": (3, 2), "s": (2,), "image": (2, 3, 6, 6)}


def residual_network():
    def convolution(x):
        return mx.sym.BatchNorm(
            mx.sym.Convolution(x, kernel=(3, 3), pad=(1, 1), num_filter=3), fix_gamma=False
        )

    x = mx.sym.Activation(convolution(mx.sym.var("image", lr_mult=2)), act_type="relu")
    x = mx.sym.Activation(convolution(x) + x, act_type="relu")
    return mx.sym.Activation(mx.sym.FullyConnected(mx.sym.Dropout(x), num_hidden=2), act_type="tanh")


def patterns():
    """Regions that MXNet has a kernel for, and others."""
    image, outputs = mx.sym.var("image"), []
    for act in ("relu", "sigmoid", "tanh", "softrelu", "softsign"):
        x = mx.sym.Convolution(image, kernel=(2, 2), num_filter=3, num_group=3, no_bias=True)
        dense = mx.sym.FullyConnected(image, num_hidden=2, flatten=False, no_bias=True)
        outputs += [mx.sym.Activation(each, act_type=act) for each in (mx.sym.BatchNorm(x), dense)]
    outputs.append(mx.sym.relu(mx.sym.BatchNorm(mx.sym.FullyConnected(image, num_hidden=2))))
    outputs.append(mx.sym.Convolution(image.reshape((0, 0, -1)), kernel=(2,), num_filter=2))
    return mx.sym.Group(outputs)


def layers_in_a_loop():
    def body(row, state):
        row = mx.sym.BatchNorm(mx.sym.FullyConnected(row, num_hidden=2))
        return row, state + 1

    return mx.sym.Group(list(mx.sym.contrib.foreach(body, mx.sym.var("image"), mx.sym.var("s"))))


def makers():
    for name, program in PROGRAMS.items():
        if name != "branch_in_loop":  # MXNet cannot run that one from its own file either.
            yield name, lambda f=program: mx.sym.Group(listed(f(mx.sym, mx.sym.var("x"), mx.sym.var("s"))))
    backend = "ONEDNN" if mx.__version__.startswith("2") else "MKLDNN"
    yield "plain", residual_network
    yield "fused", lambda: residual_network().get_backend_symbol(backend)
    yield "fused_patterns", lambda: patterns().get_backend_symbol(backend)
    yield "layers_in_a_loop", layers_in_a_loop


def run(symbol, arrays):
    bind = getattr(symbol, "bind", None) or symbol._bind
    arguments, states = (
        {name: arrays[name] for name in names}
        for names in (symbol.list_arguments(), symbol.list_auxiliary_states())
    )
    return bind(mx.cpu(), arguments, aux_states=states, grad_req="null").forward()


def outputs_of(symbol, arrays):
    """MXNet's 1.x executors need static shapes, which loops and branches lack. Its blocks do not."""
    if mx.__version__.startswith("2"):
        return run(symbol, arrays)
    names = [name for name in SHAPES if name in arrays]
    block = mx.gluon.SymbolBlock(symbol, [mx.sym.var(name) for name in names])
    for name, param in block.collect_params().items():
        param._load_init(arrays[name], mx.cpu())
    return listed(block(*(arrays[name] for name in names)))


def write(folder):
    folder.mkdir(exist_ok=True)
    for name, make in makers():
        try:
            symbol = make()
        except (AssertionError, ValueError):
            print(f"{name}: cannot be built here")
            continue
        shapes = {key: shape for key, shape in SHAPES.items() if key in symbol.list_inputs()}
        if len(shapes) < len(symbol.list_inputs()):
            arguments, _, states = symbol.infer_shape(**shapes)
            shapes = dict(zip(symbol.list_arguments() + symbol.list_auxiliary_states(), arguments + states))
        arrays = {key: wave(mx, *shape) + key.endswith("var") * 2 for key, shape in shapes.items()}
        outputs = {f"output{index}": each for index, each in enumerate(outputs_of(symbol, arrays))}
        symbol.save(str(folder / f"{name}.json"))
        mx.nd.save(str(folder / f"{name}.params"), arrays | outputs)


def read(folder):
    files, faults = sorted(folder.glob("*.json")), 0
    for file in files:
        try:
            arrays = mx.nd.load(str(file.with_suffix(".params")))
            for index, output in enumerate(outputs_of(mx.sym.load(str(file)), arrays)):
                np.testing.assert_allclose(output.asnumpy(), arrays[f"output{index}"].asnumpy(), 1e-4, 1e-5)
        except Exception as error:
            faults += 1
            print(f"{file.stem}: {str(error).strip()[-300:]}")
    print(f"{len(files) - faults} of {len(files)} give the same outputs")
    return faults or not files


if __name__ == "__main__":
    if sys.argv[3:] and hasattr(mx, "use_dialect"):
        mx.use_dialect(sys.argv[3])
    sys.exit({"write": write, "read": read}[sys.argv[1]](Path(sys.argv[2])))
