"""The stand-ins, by the names that they are imported under."""

import types

import numpy as np
import scipy.special

from . import arrays, compilers, machine


def _polygamma(order, x):
    order.astype  # noqa: B018  CuPy's takes only an array.
    return arrays.call("special.polygamma", scipy.special.polygamma, (order, x), {})


def make_modules():
    names = "Device Event Stream get_current_stream get_elapsed_time using_allocator"
    cuda = types.SimpleNamespace(**{name: getattr(machine, name) for name in names.split()})
    cuda.runtime = types.SimpleNamespace(getDeviceCount=lambda: machine.DEVICES)
    cuda.nvrtc, cuda.Module = compilers.Nvrtc(), compilers.Module
    cupy = arrays.Module(
        "cupy",
        "cupy",
        np,
        ndarray=arrays.ndarray,
        array=arrays.array,
        asarray=arrays.asarray,
        cuda=cuda,
        linalg=arrays.Module("cupy.linalg", "linalg", np.linalg),
        random=types.SimpleNamespace(RandomState=arrays.RandomState),
        RawModule=compilers.RawModule,
        get_default_memory_pool=arrays.DefaultPool,
    )
    special = arrays.Module("cupyx.scipy.special", "special", scipy.special, polygamma=_polygamma)
    return {
        "cupy": cupy,
        "cupyx": types.SimpleNamespace(errstate=machine.errstate),
        "cupyx.scipy.special": special,
    }
