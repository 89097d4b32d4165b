"""The one table of MXNet's modules that are left out. Their names import, and say so when they are used."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from ..errors import UnknownOperator, Unsupported
from ..support.lazy_imports import public_name


@dataclass(frozen=True, slots=True)
class LeftOut:
    """One MXNet feature that is not supported.

    `names` lists members by module, below `mx`. A package also offers its submodules' members.
    """

    feature: str
    instead: str
    names: dict[str, str]

    def refusal(self, name: str, kind: type[Unsupported] = Unsupported) -> Unsupported:
        return kind(
            f"{name} is not supported: this runtime leaves out {self.feature}. {self.instead}",
            op=name,
            fix=self.instead,
        )


LEFT_OUT = (
    LeftOut(
        "C extensions and MXNet's C API",
        "Write the operator in Python, with mx.operator.CustomOp or autograd.Function.",
        {
            "library": "MXlib compiled_with_gcc_cxx11_abi load",
            "libinfo": "find_conf_path find_include_path find_lib_path",
            "rtc": "CudaKernel CudaModule",
            "base": "_LIB check_call",
        },
    ),
    LeftOut(
        "importing ONNX",
        "Run the file with ONNX Runtime.",
        {"contrib.onnx": "get_model_metadata import_model import_to_gluon"},
    ),
    LeftOut(
        "MXNet's TensorRT converter",
        "Give TensorRT the file that mx.onnx.export_model writes.",
        {"contrib.tensorrt": "get_use_fp16 init_tensorrt_params set_use_fp16"},
    ),
    LeftOut(
        "the executor manager that came before Module",
        "Use mx.mod.Module, or gluon.utils.split_and_load.",
        {"executor_manager": "DataParallelExecutorGroup DataParallelExecutorManager"},
    ),
    LeftOut(
        "the experimental autograd that came before Gluon",
        "Use mx.autograd.",
        {
            "contrib.autograd": """TrainingStateScope backward compute_gradient grad grad_and_loss
            mark_variables set_is_training test_section train_section"""
        },
    ),
    LeftOut(
        "the experimental datasets and image loaders",
        "Read your own files into a gluon.data.Dataset.",
        {
            "gluon.contrib.data.text": "WikiText103 WikiText2",
            "gluon.contrib.data.vision": """ImageBboxCrop ImageBboxDataLoader ImageBboxResize ImageDataLoader
            ImageBboxRandomCropWithConstraints ImageBboxRandomFlipLeftRight create_image_augment""",
        },
    ),
    LeftOut(
        "the TensorBoard callback",
        "Write the metric from a batch_end_callback of your own.",
        {"contrib.tensorboard": "LogMetricsCallback"},
    ),
    LeftOut(
        "Gluon 2's probability distributions",
        "Sample with mx.np.random.",
        {
            "gluon.probability.block": "StochasticBlock StochasticSequential",
            "gluon.probability.distributions": """Bernoulli Beta Binomial Categorical Cauchy Chi2 Dirichlet
            Distribution Exponential ExponentialFamily FisherSnedecor Gamma Geometric Gumbel HalfCauchy
            HalfNormal Independent Laplace Multinomial MultivariateNormal NegativeBinomial Normal
            OneHotCategorical Pareto Poisson RelaxedBernoulli RelaxedOneHotCategorical StudentT
            TransformedDistribution Uniform Weibull empirical_kl kl_divergence register_kl""",
            "gluon.probability.transformation": """AbsTransform AffineTransform ComposeTransform ExpTransform
            PowerTransform SigmoidTransform SoftmaxTransform TransformBlock Transformation""",
        },
    ),
)


class _Library:
    """Stands for a shared library, whose every function is missing."""

    def __init__(self, row: LeftOut, name: str) -> None:
        self._row, self._name = row, name

    def __getattr__(self, function: str) -> NoReturn:
        if function.startswith("_"):
            raise AttributeError(function)
        raise self._row.refusal(f"{self._name}.{function}", UnknownOperator)


def _stand_in(row: LeftOut, module: str, name: str) -> object:
    """A class that can be derived from but not made, or a function that cannot be called."""
    shown = f"{public_name(module)}.{name}"

    def refuse(*arguments: object, **keywords: object) -> None:
        raise row.refusal(shown)

    if name.isupper():
        return _Library(row, shown)
    made: Any = type(name, (), {"__init__": refuse}) if name[0].isupper() else refuse
    made.__name__ = made.__qualname__ = name
    made.__module__, made.__doc__ = module, f"Left out. {row.instead}"
    return made


def _submodule(scope: dict[str, Any], name: str) -> dict[str, Any]:
    qualified = f"{scope['__name__']}.{name}"
    scope.setdefault("__path__", [])
    if qualified not in sys.modules:
        scope[name] = sys.modules[qualified] = ModuleType(qualified)
        scope[name].__spec__ = ModuleSpec(qualified, None)
    return vars(sys.modules[qualified])


def fill(scope: dict[str, Any]) -> None:
    """Give the module whose globals are `scope` the table's names and submodules for it."""
    here = scope["__name__"].split(".")[1:]
    for row in LEFT_OUT:
        for path, names in row.names.items():
            parts = path.split(".")
            if parts[: len(here)] != here:
                continue
            scopes = [scope]
            for part in parts[len(here) :]:
                scopes.append(_submodule(scopes[-1], part))
            members = {name: _stand_in(row, scopes[-1]["__name__"], name) for name in names.split()}
            for each in scopes:
                if not each["__name__"].endswith(".contrib"):
                    each.update({name: member for name, member in members.items() if name not in each})
