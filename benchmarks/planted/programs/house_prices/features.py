import numpy as np

NUMERIC_COLUMNS = 5
DISTRICTS = 3


def listings(count):
    rng = np.random.RandomState(count)
    numbers = rng.lognormal(size=(count, NUMERIC_COLUMNS))
    districts = rng.randint(0, DISTRICTS, count)
    prices = numbers.sum(axis=1) + districts
    return numbers, districts, prices


def encode(numbers, districts, centre, spread):
    scaled = (numbers - centre) / spread
    flags = np.eye(DISTRICTS)[districts]
    table = np.concatenate([scaled, flags], axis=1)
    return table.astype("float32")
