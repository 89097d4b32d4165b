import importlib
import logging

import pytest

import runtime as mx
from runtime.core.compat.left_out import LEFT_OUT
from runtime.core.errors import Unsupported


@pytest.mark.parametrize("row", LEFT_OUT, ids=lambda row: row.feature)
def test_names_import_and_say_that_they_are_left_out(row):
    for path, names in row.names.items():
        module = importlib.import_module(f"runtime.{path}")
        for name in names.split():
            member = getattr(module, name)
            with pytest.raises(Unsupported, match=f"mx.{path}.{name}.* leaves out {row.feature}"):
                member(1, option=2) if callable(member) else member.MXNDArrayFree(0)


def test_a_package_offers_its_submodules_names():
    assert mx.gluon.probability.Normal is mx.gluon.probability.distributions.Normal
    assert not hasattr(mx.contrib, "init")
    assert mx.contrib.nd is mx.nd.contrib


def test_a_subclass_fails_only_when_it_is_made():
    class Kernel(mx.rtc.CudaKernel):
        pass

    with pytest.raises(Unsupported, match="CudaKernel"):
        Kernel()


def test_a_mistyped_module_suggests_the_right_one():
    with pytest.raises(AttributeError, match="mx.gloun is not supported. Did you mean 'gluon'"):
        _ = mx.gloun


def test_registry_makes_instances_from_every_spelling():
    class Shape:
        def __init__(self, side=1):
            self.side = side

    create = mx.registry.get_create_func(Shape, "shape")

    @mx.registry.get_alias_func(Shape, "shape")("Box")
    @mx.registry.get_register_func(Shape, "shape")
    class Square(Shape):
        pass

    assert mx.registry.get_registry(Shape) == {"square": Square, "box": Square}
    made = [create("SQUARE", 2), create(shape="box", side=2), create('["box", {"side": 2}]')]
    made += [create('{"shape": "box", "side": 2}'), create({"shape": "box", "side": 2}), create(Square(2))]
    assert {(type(each), each.side) for each in made} == {(Square, 2)}
    with pytest.raises(AssertionError, match="no shape 'squar'. Did you mean 'square'"):
        create("squar")
    with pytest.raises(AssertionError, match="no further arguments"):
        create(Square(), side=3)


def test_features_engine_and_log(tmp_path):
    assert not mx.runtime.Features().is_enabled("mkldnn")
    with pytest.raises(RuntimeError, match="CUDNN"):
        mx.runtime.Features().is_enabled("CUDNNN")
    with mx.engine.bulk(7):
        assert mx.engine.set_bulk_size(7) == 7
    assert mx.engine.set_bulk_size(0) == 0
    for _ in range(2):
        logger = mx.log.get_logger("test_left_out", tmp_path / "log", level=logging.INFO)
    logger.info("once")
    logger.handlers.pop().close()
    assert (tmp_path / "log").read_text().count("once") == 1
