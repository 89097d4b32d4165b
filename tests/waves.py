import numpy as np


def wave(mx, *shape, phase=0.0):
    """An array of varied values that are the same on any runtime."""
    return mx.nd.array(np.sin(np.arange(np.prod(shape)) * 0.7 + phase + 0.3).reshape(shape))
