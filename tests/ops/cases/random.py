"""Samplers are held to shapes and dtypes here, and to their distributions in `test_sampling.py`."""

from tests.ops.table import FLOATS, case, data, floats, positive

FRACTIONS = floats((2,), 0.2, 0.8)
COUNTS = data([[4, 1, 3], [2, 5, 1]])
PARAMETERS = {
    "uniform": 2,
    "normal": 2,
    "gamma": 2,
    "exponential": 1,
    "poisson": 1,
    "negative_binomial": 2,
    "generalized_negative_binomial": 2,
}

CASES = [
    *(
        case(
            f"[F.random.{name}(shape=(2, 1), dtype='float64'), F.random.{name}_like(a), "
            f"F.random.{name}({', '.join('ab'[:count])}, shape=3)]",
            positive(2),
            FRACTIONS,
            random=True,
            dtypes=FLOATS,
        )
        for name, count in PARAMETERS.items()
    ),
    case("[F.random.randint(0, 5, (2,)), F.random.randint(-3, 3, 1, 'int64')]", random=True),
    case("F.random.multinomial(a, get_prob=False)", FRACTIONS, random=True, dtypes=FLOATS),
    case(
        "F.random.multinomial(a, (2, 2), True, dtype='float32')",
        floats((3, 2), 0.2, 0.8),
        random=True,
        dtypes=FLOATS,
    ),
    case("F.random.shuffle(a)", (3, 2), random=True),
    case("F._internal._sample_unique_zipfian(range_max=9, shape=(2, 3))", random=True),
    case(
        "F.random_pdf_uniform(a, b, c)",
        floats((2, 3), 0, 1),
        floats((2,), -2, -1),
        floats((2,), 1, 2),
        dtypes=FLOATS,
    ),
    case("F.random_pdf_normal(a, b, c)", (2, 3), (2,), positive(2), dtypes=FLOATS),
    case("F.random_pdf_normal(a, b, c, is_log=True)", (2,), (2,), positive(2), dtypes=FLOATS),
    case("F.random_pdf_gamma(a, b, c)", positive(2, 3), positive(2), positive(2), dtypes=FLOATS),
    case("F.random_pdf_exponential(a, b)", positive(2, 3), positive(2), dtypes=FLOATS),
    case("F.random_pdf_poisson(a, b)", COUNTS, positive(2), grad="mxnet", dtypes=FLOATS),
    case(
        "F.random_pdf_negative_binomial(a, b, c)", COUNTS, positive(2), FRACTIONS, grad="mxnet", dtypes=FLOATS
    ),
    case(
        "F.random_pdf_generalized_negative_binomial(a, b, c)",
        COUNTS,
        positive(2),
        FRACTIONS,
        grad="mxnet",
        dtypes=FLOATS,
    ),
    case("F.random_pdf_dirichlet(a, b)", floats((2, 3, 2), 0.2, 0.8), positive(2, 2), dtypes=FLOATS),
]

TESTED_ELSEWHERE = {"tests/ops/test_sampling.py": "_random_binomial _sample_binomial"}
