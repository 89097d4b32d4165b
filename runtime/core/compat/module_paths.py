"""The module paths that classes have in MXNet, which pickles and packages' own serializers write and check.

A class takes its path only once `import mxnet` gives this runtime, since pickle must be able to import it.
"""

from __future__ import annotations

import sys
from types import ModuleType

PACKAGE = __name__.partition(".")[0]
_SPATIAL = "1D", "2D", "3D"

# (where we define them, where MXNet does, the classes). Any other class outside `core` is already at home.
_HOMES = (
    ("core.devices", "context", "Context"),
    ("core.errors", "base", "MXNetError NotImplementedForSymbol"),
    ("core.errors", "gluon.parameter", "DeferredInitializationError"),
    ("core.ir.naming", "name", "NameManager Prefix"),
    ("gluon", "gluon.block", "Block HybridBlock SymbolBlock _BlockScope"),
    ("gluon", "gluon.parameter", "Constant ParameterDict"),
    ("gluon", "gluon.utils", "HookHandle"),
    ("gluon.data", "gluon.contrib.data.sampler", "IntervalSampler"),
    (
        "gluon.contrib.estimator",
        "gluon.contrib.estimator.event_handler",
        """BatchBegin BatchEnd CheckpointHandler EarlyStoppingHandler EpochBegin EpochEnd EventHandler
        GradientUpdateHandler LoggingHandler MetricHandler StoppingHandler TrainBegin TrainEnd
        ValidationHandler""",
    ),
    (
        "gluon.nn",
        "gluon.nn.basic_layers",
        """BatchNorm BatchNormReLU Concatenate Dense Dropout Embedding Flatten GroupNorm HybridConcatenate
        HybridLambda HybridSequential InstanceNorm Lambda LayerNorm Sequential _BatchNorm""",
    ),
    (
        "gluon.nn",
        "gluon.nn.conv_layers",
        "ReflectionPad2D _Conv _Pooling "
        + " ".join(
            f"Conv{n} Conv{n}Transpose AvgPool{n} MaxPool{n} GlobalAvgPool{n} GlobalMaxPool{n}"
            for n in _SPATIAL
        ),
    ),
    ("gluon.nn", "gluon.contrib.cnn.conv_layers", "DeformableConvolution ModulatedDeformableConvolution"),
    (
        "gluon.nn",
        "gluon.contrib.nn.basic_layers",
        "Identity PixelShuffle1D PixelShuffle2D PixelShuffle3D SyncBatchNorm",
    ),
    (
        "gluon.rnn",
        "gluon.rnn.rnn_cell",
        """BidirectionalCell DropoutCell GRUCell HybridRecurrentCell HybridSequentialRNNCell LSTMCell
        ModifierCell RNNCell RecurrentCell ResidualCell SequentialRNNCell ZoneoutCell""",
    ),
    ("gluon.rnn", "gluon.contrib.rnn.rnn_cell", "LSTMPCell VariationalDropoutCell"),
    (
        "gluon.rnn",
        "gluon.contrib.rnn.conv_rnn_cell",
        " ".join(f"Conv{n}GRUCell Conv{n}LSTMCell Conv{n}RNNCell" for n in _SPATIAL),
    ),
    (
        "image",
        "image.detection",
        """DetAugmenter DetBorrowAug DetHorizontalFlipAug DetRandomCropAug DetRandomPadAug
        DetRandomSelectAug""",
    ),
    (
        "image",
        "image.image",
        """Augmenter BrightnessJitterAug CastAug CenterCropAug ColorJitterAug ColorNormalizeAug
        ContrastJitterAug ForceResizeAug HorizontalFlipAug HueJitterAug ImageIter LightingAug RandomCropAug
        RandomGrayAug RandomOrderAug RandomSizedCropAug ResizeAug SaturationJitterAug SequentialAug""",
    ),
    ("io", "io.io", "DataBatch DataDesc DataIter MXDataIter NDArrayIter PrefetchingIter ResizeIter"),
    ("kvstore", "kvstore.base", "KVStoreBase"),
    ("kvstore", "kvstore.kvstore", "KVStore"),
    (
        "metric",
        "metric",
        """Accuracy Caffe CompositeEvalMetric CrossEntropy CustomMetric EvalMetric F1 Loss MAE MCC MSE
        NegativeLogLikelihood PCC PearsonCorrelation Perplexity RMSE TopKAccuracy Torch""",
    ),
    ("module", "model", "BatchEndParam FeedForward"),
    ("numpy", "numpy", "ndarray"),
    ("optimizer", "optimizer.contrib", "GroupAdaGrad"),
    (
        "optimizer",
        "optimizer.optimizer",
        """AdaDelta AdaGrad Adam Adamax DCASGD FTML Ftrl LAMB LARS LBSGD NAG Nadam RMSProp SGD SGLD Signum
        Updater ccSGD""",
    ),
    (
        "rnn",
        "rnn.rnn_cell",
        """BaseConvRNNCell BaseRNNCell BidirectionalCell ConvGRUCell ConvLSTMCell ConvRNNCell DropoutCell
        FusedRNNCell GRUCell LSTMCell ModifierCell RNNCell RNNParams ResidualCell SequentialRNNCell
        ZoneoutCell""",
    ),
    ("symbol.numpy", "symbol.numpy", "_Symbol"),
)

# MXNet's submodules whose members we keep in the parent.
_MERGED = {
    "io": "io",
    "kvstore": "base kvstore",
    "optimizer": """adabelief adadelta adagrad adam adamW adamax dcasgd ftml ftrl lamb lans lars nadam nag
        rmsprop sgd sgld signum""",
}


def is_ours(cls: type) -> bool:
    return str(cls.__module__).partition(".")[0] in (PACKAGE, "mxnet")


def present(module: ModuleType) -> None:
    """Give a loaded module of the runtime, and the classes that it defines, their paths under `mxnet`."""
    own = module.__name__
    path = own.partition(".")[2]
    is_internal = path.partition(".")[0] in ("core", "frontend")
    rows = [(home, names.split()) for source, home, names in _HOMES if f"{path}.".startswith(f"{source}.")]
    for cls in [each for each in vars(module).values() if isinstance(each, type) and each.__module__ == own]:
        home = next((home for home, names in rows if cls.__name__ in names), None if is_internal else path)
        if home:
            cls.__module__ = f"mxnet.{home}"
    if is_internal or not path:
        return
    sys.modules.setdefault(f"mxnet.{path}", module)
    for name in _MERGED.get(path, "").split():
        sys.modules.setdefault(f"mxnet.{path}.{name}", vars(module).setdefault(name, module))
    if path in ("ndarray", "symbol"):  # Blocks tell which `F` they were given by its name.
        module.__name__ = f"mxnet.{path}"
