from tests.ops.table import case, floats, positive

W, STATE, ONE = (3,), positive(3), positive(1)
COMMON = "lr=0.1, wd=0.2, rescale_grad=0.5, clip_gradient=0.6"
HALVES = "a.astype('float16'), b.astype('float16')"


def update(call, *inputs):
    """The result and, as the op overwrites them, its inputs."""
    held = ", ".join(f"{name} * 1" for name in "abcdefgh"[: len(inputs)])
    return case(f"F.{call}, {held}", *inputs, grad=False, dtypes=(), traces=False)


CASES = [
    update(f"sgd_update(a, b, {COMMON})", W, W),
    update("sgd_update(a, b, 0.1, 0.2, out=a, lazy_update=False)", W, W),
    update(f"sgd_mom_update(a, b, c, momentum=0.9, {COMMON})", W, W, W),
    update(f"mp_sgd_update({HALVES}, c, {COMMON})", W, W, W),
    update(f"mp_sgd_mom_update(a, b, c, d, momentum=0.9, {COMMON})", W, W, W, W),
    update(f"nag_mom_update(a, b, c, momentum=0.9, {COMMON})", W, W, W),
    update(f"mp_nag_mom_update(a, b, c, d, momentum=0.9, {COMMON})", W, W, W, W),
    update(f"signsgd_update(a, b, {COMMON})", W, W),
    update(f"signum_update(a, b, c, momentum=0.5, wd_lh=0.3, {COMMON})", W, W, W),
    update(f"adam_update(a, b, c, d, {COMMON})", W, W, W, STATE),
    update("ftml_update(a, b, c, d, e, lr=0.1, t=2, wd=0.2, clip_grad=0.6)", W, W, STATE, STATE, W),
    update(f"ftrl_update(a, b, c, d, {COMMON})", W, W, W, STATE),
    update(f"rmsprop_update(a, b, c, epsilon=0.1, clip_weights=1, {COMMON})", W, W, STATE),
    update(f"rmspropalex_update(a, b, c, d, e, {COMMON})", W, W, STATE, floats(W, -0.5, 0.5), W),
    update("lamb_update_phase1(a, b, c, d, t=2, wd=0.2, clip_gradient=0.6)", W, W, W, STATE),
    update(
        f"mp_lamb_update_phase1({HALVES}, c, d, e, t=2, wd=0.2)",
        W,
        W,
        W,
        STATE,
        W,
    ),
    update("lamb_update_phase2(a, b, c, d, lr=0.1, upper_bound=0.7)", W, W, ONE, ONE),
    # MXNet forgets to change the float32 weight.
    update("mp_lamb_update_phase2(a, b, c, d, e * 1, lr=0.1)", W, W, ONE, ONE, W),
    # MXNet also rescales the gradient in place.
    update("contrib.adamw_update(a, b * 1, c, d, 0.5, lr=0.1, eta=0.7, wd=0.2, out=a)", W, W, W, STATE),
    update("contrib.mp_adamw_update(a, b, c, d, e, f, lr=0.1, eta=0.7, wd=0.2)", W, W, W, STATE, W, ONE),
    update(
        "contrib.multi_adamw_update([a], [b], [c], [d], 0.5, [0.1], [0.2], [0.7], out=[a])", W, W, W, STATE
    ),
    update(
        "multi_sgd_update(a, b, c, d, lrs=(0.1, 0.2), wds=(0, 0.3), num_weights=2, out=[a, c])",
        W,
        W,
        ONE,
        ONE,
    ),
    update(
        f"multi_mp_sgd_mom_update({HALVES}, c, d, lrs=(0.1,), wds=(0.3,), out=a.astype('float16'))",
        W,
        W,
        W,
        W,
    ),
    update("multi_sgd_mom_update(a, b, c, lrs=(0.1,), wds=(0.3,), momentum=0.9, out=a)", W, W, W),
    update(f"multi_mp_sgd_update({HALVES}, c, lrs=(0.1,), wds=(0.3,), out=a.astype('float16'))", W, W, W),
    update("preloaded_multi_sgd_update(a, b, c, d, rescale_grad=2, out=a)", W, W, ONE, ONE),
    update(f"preloaded_multi_mp_sgd_update({HALVES}, c, d, e, out=a.astype('float16'))", W, W, W, ONE, ONE),
    update(
        f"preloaded_multi_mp_sgd_mom_update({HALVES}, c, d, e, f, out=a.astype('float16'))",
        W,
        W,
        W,
        W,
        ONE,
        ONE,
    ),
    update("preloaded_multi_sgd_mom_update(a, b, c, d, e, momentum=0.9, out=a)", W, W, W, ONE, ONE),
]
