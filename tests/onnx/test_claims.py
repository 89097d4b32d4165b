"""A file refuses the sizes that it would get wrong, and the command says what it did not compare."""

import numpy as np
import pytest

import runtime as mx


class Calling(mx.gluon.HybridBlock):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def hybrid_forward(self, F, *inputs):
        return self.function(*inputs)


def test_a_size_that_a_symbol_file_froze_stays_fixed(command, opened, tmp_path):
    block = Calling(lambda x: x.sum(axis=1) / x.shape[1])
    block.hybridize()
    block(mx.nd.ones((2, 4)))
    block.export(tmp_path / "net")
    done = command("export", "net-symbol.json", "--shape", "data=2,4", "-o", "net.onnx")
    assert "Axis 1 of data is fixed at 4: this size was frozen" in done.stdout
    assert "agrees with the stored graph" in done.stdout and "was not run" in done.stdout
    file = opened(tmp_path / "net.onnx")
    assert file.inputs == {"data": ["data_axis0", 4]}
    assert file(np.ones((3, 4), "float32"))[0].tolist() == [1] * 3
    assert command("export", "net-symbol.json", "--shape", "data=2,8", "-o", "net.onnx").returncode == 2


def test_an_axis_that_is_read_for_another_must_equal_it(exported):
    block, rows = Calling(lambda x, y: (x + y) / y.shape[0]), np.ones((4, 3), "float32")
    file = exported(block, rows, rows)
    file.agrees_with(block, rows[:2], rows[:2])
    with pytest.raises(Exception, match="data1"):
        file(rows, rows[:1])


def test_what_was_not_compared_is_said(command, script):
    source = """
        import mxnet as mx

        class Picky(mx.gluon.Block):
            def forward(self, x):
                if not x._is_traced and x.shape[0] != 2:
                    raise ValueError
                return x * 2, mx.nd.log(-x)

        Picky()(mx.nd.ones((2, 3)))
    """
    printed = command("export", script(source), "-o", "net.onnx").stdout
    assert "data (2, 6): largest difference 0" in printed
    assert "Not compared at another size of data_axis0:" in printed
    assert "they hold no finite number" in printed
