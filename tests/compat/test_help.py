"""`help()` explains each constructor argument of the layers, losses, optimizers and the like."""

import inspect
import re

import pytest

import runtime as mx
from tests.compat import surface

MODULES = """gluon.nn gluon.rnn gluon.loss gluon.contrib.nn gluon.contrib.cnn gluon.contrib.rnn
gluon.model_zoo.vision rnn optimizer initializer lr_scheduler"""


def public_classes(module_name):
    module = surface.find(f"mx.{module_name}", {"mx": mx})
    members = [each for name, each in vars(module).items() if name in getattr(module, "__all__", [name])]
    # `gluon.nn` also offers the three kinds of block, which are not layers.
    return [each for each in members if inspect.isclass(each) and not each.__module__.endswith("_block")]


def named_arguments(cls):
    """A built-in optimizer takes its own from tables. Those that all take are explained in `Optimizer`."""
    names = set(surface.arguments(cls.__new__ if issubclass(cls, str) else cls.__init__)) - {
        "self",
        "cls",
        "*",
    }
    if hasattr(cls, "defaults"):
        common = surface.arguments(mx.optimizer.Optimizer)
        names |= {*cls.defaults, *(cls.defaults_2 or ())} - set(common)
    return names


def explained_arguments(cls):
    """The names that start the entries under `Args:`, such as `beta1, beta2: The decay rates...`."""
    section = inspect.cleandoc(cls.__doc__).partition("\nArgs:\n")[2].partition("\n\n")[0]
    entries = re.findall(r"^    (\w+(?:, \w+)*): \S", section, re.MULTILINE)
    return [name for entry in entries for name in entry.split(", ")]


@pytest.mark.parametrize("module_name", MODULES.split())
def test_each_argument_is_explained_once_and_none_is_invented(module_name):
    classes = public_classes(module_name)
    assert classes
    assert [cls for cls in classes if not cls.__doc__] == []
    for cls in classes:
        explained = explained_arguments(cls)
        # Keywords are passed on to the constructors of the bases.
        accepted = set().union(*map(named_arguments, cls.__mro__))
        assert named_arguments(cls) <= set(explained) <= accepted, cls
        assert len(explained) == len(set(explained)), cls


def test_an_optimizer_shows_the_defaults_that_its_signature_lacks():
    text = mx.optimizer.AdaGrad.__doc__
    assert "1.x: AdaGrad(eps=1e-07)" in text
    assert "2.0: AdaGrad(learning_rate=0.01, epsilon=1e-06)" in text
