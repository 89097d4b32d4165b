import gc
import multiprocessing
import multiprocessing.pool
import os
import random
import sys
import time

import numpy as np
import pytest

import runtime as mx
from runtime.gluon import data

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the datasets here reach the workers by forking"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


def loader(function, count=6, **options):
    return data.DataLoader(
        data.SimpleDataset(range(count)).transform(function), 2, **{"num_workers": 2} | options
    )


def values(batches):
    return [batch.asnumpy().tolist() for batch in batches]


@pytest.mark.parametrize("options", [{}, {"thread_pool": True}, {"prefetch": 0}])
def test_batches_come_in_order_each_epoch(options):
    batches = loader(lambda index: time.sleep(0.05 * (index == 0)) or index, 5, **options)
    next(iter(batches))  # An epoch that is given up leaves nothing behind.
    assert values(batches) == values(batches) == [[0, 1], [2, 3], [4]]


def test_workers_augment_differently_but_reproducibly():
    def epochs(count):
        mx.random.seed(3)
        draw = lambda _: [random.random(), np.random.rand(), mx.nd.random.uniform().asscalar()]  # noqa: E731
        batches = loader(draw, num_workers=count)
        return np.array([values(batches), values(batches)])

    first = epochs(2)
    assert len(np.unique(first)) == first.size
    np.testing.assert_array_equal(first, epochs(1))


@pytest.mark.parametrize("thread_pool", [False, True])
def test_a_workers_error_is_raised_in_its_turn(thread_pool):
    batches = iter(loader(lambda index: 1 / (index - 3), thread_pool=thread_pool))
    next(batches)
    with pytest.raises(ZeroDivisionError):
        next(batches)


def test_an_error_that_cannot_be_pickled_is_still_reported():
    class Local(Exception):
        pass

    def fail(index):
        raise Local("a bad sample")

    with pytest.raises(RuntimeError, match="Local: a bad sample"):
        list(loader(fail))


def test_dead_and_stuck_workers_are_reported_and_ended():
    before = set(multiprocessing.active_children())
    with pytest.raises(mx.MXNetError, match="abruptly"):
        list(loader(lambda _: os._exit(1)))
    with pytest.raises(multiprocessing.TimeoutError, match="timeout"):
        list(loader(lambda _: time.sleep(600), timeout=0.2))
    assert set(multiprocessing.active_children()) <= before


def test_workers_end_with_the_loader():
    before = set(multiprocessing.active_children())
    batches = iter(loader(lambda _: np.zeros(500_000), 40))
    next(batches)
    assert set(multiprocessing.active_children()) - before
    del batches
    gc.collect()
    assert set(multiprocessing.active_children()) <= before


def test_ragged_samples_are_named():
    with pytest.raises(ValueError, match=r"sample 1 has \(1,\)"):
        list(loader(np.zeros, num_workers=0))


def test_a_packages_own_pool():
    def work(indices, batchify, dataset):
        return batchify([dataset[index] for index in indices])

    with multiprocessing.pool.ThreadPool(2) as pool:
        batches = data.dataloader._MultiWorkerIter(
            pool, data.batchify.Stack(), [[2, 0], [1]], worker_fn=work, prefetch=4, dataset=[5, 6, 7]
        )
        assert values(batches) == [[7, 5], [6]]
