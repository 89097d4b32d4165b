import itertools

import numpy as np

from tests.ops.table import case, positive, shaped


def dominant(matrices):
    """Far from singular, whichever triangle is read."""
    return matrices + 4 * np.eye(matrices.shape[-1])


SQUARE, STACK = shaped((3, 3), dominant), shaped((2, 2, 2), dominant)
SYMMETRIC = "F.linalg.syrk(a)"
FLAGS = list(itertools.product((False, True), repeat=3))

CASES = [
    case("F.linalg.gemm2(a, b)", (2, 3), (3, 2), infers="a b"),
    case("F.linalg_gemm2(a, b, True, True, alpha=2)", (2, 3, 1), (2, 2, 3), infers="a b"),
    case("F.linalg.gemm2(a, b, axis=0)", (1, 2, 3), (3, 2, 2), infers="a b"),
    case(
        "F.linalg.gemm(a, b, c, transpose_b=True, alpha=2, beta=-3)", (2, 3), (1, 3), (2, 1), infers="a b c"
    ),
    case("[F.linalg.syrk(a), F.linalg.syrk(a, transpose=True, alpha=0.5)]", (2, 2, 3)),
    *(
        case(
            f"F.linalg.{name}(a, b, {flags[0]}, {flags[1]}, {flags[2]}, 2)",
            SQUARE,
            (2, 3) if flags[1] else (3, 2),
            infers="a b",
        )
        for name in ("trmm", "trsm")
        for flags in FLAGS
    ),
    case("F.linalg.trsm(a, b)", STACK, (2, 2, 1)),
    case(f"F.linalg.potrf({SYMMETRIC})", SQUARE),
    case(f"F.linalg.potri(F.linalg.potrf({SYMMETRIC}))", STACK),
    case(f"F.linalg.syevd({SYMMETRIC})", SQUARE, tolerance=1e-3),
    case("F.linalg.gelqf(a)", (2, 2, 3)),
    case("F.linalg.inverse(a)", STACK, infers="a"),
    *(case(f"F.linalg.{name}(a)", matrices) for name in ("det", "slogdet") for matrices in ((3, 3), STACK)),
    *(case("F.linalg.sumlogdiag(a)", positive(*shape)) for shape in ((2, 2), (2, 2, 2))),
    case("[F.linalg.extractdiag(a), F.linalg.extractdiag(a, offset=-1)]", (2, 3, 3)),
    case("[F.linalg.makediag(a), F.linalg.makediag(a, offset=1)]", (2, 2)),
    *(
        case(f"F.linalg.{name}(a, {options})", shape)
        for name, shape in (("extracttrian", (1, 4, 4)), ("maketrian", (2, 6)))
        for options in ("", "lower=False", "offset=1", "offset=-1, lower=False")
    ),
    case("F.khatri_rao(a, b, c)", (2, 2), (3, 2), (1, 2), grad="numeric"),
]
