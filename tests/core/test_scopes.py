"""An interrupt, wherever it falls, leaves no mode switched on."""

import contextlib
import itertools
import sys

import pytest

import runtime as mx
from runtime import autograd
from runtime.core.grad_mode import grad_mode
from runtime.core.record import call_stack
from runtime.core.trace.tracer import tracing


def modes():
    return (
        grad_mode.taping,
        grad_mode.training,
        tracing.trace,
        call_stack.frame,
        mx.current_context(),
        mx.is_np_shape(),
    )


def interruptions(action):
    """Interrupt `action()` at each point in turn, and yield the exception."""
    for position in itertools.count():
        counter = itertools.count()

        def profile(frame, event, argument, position=position, counter=counter):
            # Python handles signals as a function starts, and as a built-in one returns.
            if event in ("call", "c_return") and next(counter) == position:
                raise KeyboardInterrupt

        try:
            sys.setprofile(profile)
            action()
            sys.setprofile(None)
            return
        except KeyboardInterrupt as error:
            yield error


def test_no_interrupt_leaves_a_mode_on():
    def enter_scopes():
        with autograd.record(), mx.cpu(1), mx.np_shape(), autograd.pause():
            pass

    before, kept = modes(), []
    for error in interruptions(enter_scopes):
        kept.append(error)  # as a notebook does
        assert modes() == before
    assert len(kept) > 10


def test_no_interrupt_leaves_a_block_call_open():
    net, x = mx.gluon.nn.HybridSequential(), mx.nd.ones(2)
    net.add(mx.gluon.nn.Identity())
    left = [(call_stack.frame, call_stack.depth, tracing.capture) for _ in interruptions(lambda: net(x))]
    assert set(left) == {(None, 0, None)} and len(left) > 20


def test_a_scope_can_be_entered_again_by_hand_and_by_a_stack():
    scope = autograd.record()
    with scope:
        with autograd.pause(), scope:
            assert autograd.is_recording()
        assert autograd.is_recording()
    scope.__enter__()
    assert autograd.is_recording()
    scope.__exit__(None, None, None)
    with pytest.raises(KeyError), contextlib.ExitStack() as stack:
        stack.enter_context(scope)
        assert (stack.enter_context(mx.cpu(2)), autograd.is_recording()) == (mx.current_context(), True)
        raise KeyError
    assert (autograd.is_recording(), mx.current_context()) == (False, mx.cpu())
