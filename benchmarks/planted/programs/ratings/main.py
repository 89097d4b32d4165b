"""Factorize a table of film ratings, with side features and a hand-written update."""

import numpy as np
from mxnet import autograd, nd


def parameters(users, films, genres, user_rank=4, film_rank=4):
    shapes = [(users, user_rank), (films, film_rank), (genres, film_rank)]
    arrays = [nd.random.normal(scale=0.1, shape=shape) for shape in shapes]
    for array in arrays:
        array.attach_grad()
    return arrays


def predict(weights, who, what, tags):
    tastes, traits, styles = weights
    film = traits.take(what) + nd.dot(tags, styles)
    return (tastes.take(who) * film).sum(axis=1)


def batches(log, genre_table, size):
    for start in range(0, log.shape[0], size):
        part = log[start : start + size]
        tags = genre_table[part[:, 1]]
        yield nd.array(part[:, 0]), nd.array(part[:, 1]), nd.array(tags), nd.array(part[:, 2])


N_USERS = 9
N_FILMS = 13
N_GENRES = 6
rng = np.random.RandomState(2)
log = np.stack([rng.randint(0, N_USERS, 26), rng.randint(0, N_FILMS, 26), rng.randint(1, 6, 26)], axis=1)
genre_table = rng.rand(13, 6).round()
weights = parameters(N_USERS, N_FILMS, N_GENRES)
for who, what, tags, stars in batches(log, genre_table, 10):
    with autograd.record():
        guess = predict(weights, who, what, tags)
        misfit = (guess - stars).square().mean()
        loss = misfit + 0.01 * weights[0].square().sum()
    loss.backward()
    for weight in weights:
        weight[:] = weight - 0.1 * weight.grad
