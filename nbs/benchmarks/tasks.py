"""The decision problems on which training methods are compared."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from harness import DATA
from real_data import icon_days, overdose_years
from scipy.spatial import Delaunay
from torch import nn

from epo_nb import data, solvers

HIDDEN_UNITS = {"all costs": 64, "one item": 32}
TEST_INSTANCES = 1000


class Task(NamedTuple):
    solver: Any
    train: data.DecisionDataset
    validation: data.DecisionDataset
    test: data.DecisionDataset

    def predictor(self, seed, kind="linear"):
        """A new "linear" model or "network": one for all costs, or one that all items share."""
        torch.manual_seed(seed)
        inputs = self.train.feats.shape[-1]
        is_shared = self.train.feats.ndim > 2
        outputs = 1 if is_shared else self.solver.num_cost
        if kind == "linear":
            return nn.Linear(inputs, outputs)
        hidden = HIDDEN_UNITS["one item" if is_shared else "all costs"]
        return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))

    def known(self):
        """The training and the validation instances together."""
        parts = self.train, self.validation
        return data.DecisionDataset(
            self.solver,
            np.concatenate([part.feats for part in parts]),
            np.concatenate([part.exact_costs for part in parts]),
            solutions=np.concatenate([part.sols for part in parts]),
        )


def _split(solver, x, c, rows):
    return Task(solver, *(data.DecisionDataset(solver, x[part], c[part]) for part in rows))


def _count(size):
    """Instances to draw: `size` for training, a fifth as many for validation, and a test set."""
    return size + size // 5 + min(TEST_INSTANCES, 10 * size)


def _generated(solver, x, c, size):
    return _split(solver, x, c, np.split(np.arange(len(x)), [size, size + size // 5]))


def _standardised(x):
    rows = x.reshape(-1, x.shape[-1])
    return (x - rows.mean(axis=0)) / rows.std(axis=0)


# In the generators below, `noise=0` gives the same instances with their expected costs,
# apart from the knapsack's rounding.


def grid(side, deg, seed, size, features=5, noise=1):
    x, c = data.shortest_path(_count(size), features, (side, side), deg, 0.5 * noise, seed)
    return _generated(solvers.ShortestPath.grid(side, side), x, c, size)


def knapsack(seed, size, items=32, deg=4, noise=1):
    weights, x, c = data.knapsack(_count(size), 5, items, 2, deg, 0.5 * noise, seed)
    return _generated(solvers.Knapsack(weights, 20), x, c, size)


def tour(seed, size, nodes=20, deg=4, noise=1):
    x, c = data.tsp(_count(size), 5, nodes, deg, 0.5 * noise, seed)
    return _generated(solvers.TSP(nodes), x, c, size)


def portfolio(seed, size, assets=50, deg=4, noise=1):
    covariance = data.portfolio(1, 5, assets, deg, 1, seed)[0]
    _, x, c = data.portfolio(_count(size), 5, assets, deg, noise, seed)
    return _generated(solvers.Portfolio(covariance), x, c, size)


def cubic(seed, size, items=50, k=5):
    """The task of Shah et al. (2022), on which a line of least squares slopes the wrong way."""
    x = np.random.default_rng(seed).uniform(-1, 1, (_count(size), items, 1))
    return _generated(solvers.TopK(items, k), x, 10 * (x**3 - 0.65 * x)[..., 0], size)


def waves(seed, size, side=8, features=4, noise=1):
    """An assignment whose costs, of both signs, are waves and kinks along random directions."""
    rng = np.random.default_rng(seed)
    along, across = rng.normal(size=(2, features, side * side)) / np.sqrt(features)
    phase = rng.uniform(0, 2 * np.pi, side * side)
    x = rng.normal(size=(_count(size), features))
    mean = np.sin(1.5 * x @ along + phase) + 0.5 * abs(x @ across) - 0.4
    c = mean + 0.5 * noise * rng.normal(size=mean.shape)
    return _generated(solvers.Assignment(side), x, c, size)


def rules(seed, size, items=40, k=8, features=6, noise=1):
    """Items whose gains, of both signs, follow rules with thresholds. The noise has heavy tails."""
    rng = np.random.default_rng(seed)
    own_level = rng.normal(0, 0.5, items)
    x = rng.normal(size=(_count(size), items, features))
    mean = own_level + 0.3 * x[..., 0]
    for _ in range(8):
        pair = rng.choice(features, 2, replace=False)
        applies = (x[..., pair] * rng.choice([-1, 1], 2) > rng.normal(-0.3, 0.5, 2)).all(axis=-1)
        mean = mean + rng.normal() * applies
    c = mean - mean.mean() + 0.5 * noise * rng.standard_t(4, mean.shape)
    return _generated(solvers.TopK(items, k), x, c, size)


def roads(seed, size, junctions=500):
    """A planar road network of about six arcs for each junction, slowed by traffic and rain."""
    rng = np.random.default_rng(seed)
    places = rng.random((junctions, 2))
    corners = Delaunay(places).simplices
    sides = np.vstack([corners[:, pair] for pair in ([0, 1], [1, 2], [2, 0])])
    arcs = np.unique(np.vstack([sides, sides[:, ::-1]]), axis=0)
    length = np.linalg.norm(places[arcs[:, 0]] - places[arcs[:, 1]], axis=1)
    speed = rng.choice([30, 50, 90], len(arcs), p=[0.5, 0.35, 0.15])
    empty = 1000 * length / speed
    days = size + size // 5 + 2 * size
    load, rain = rng.beta(2, 2, (days, len(arcs))), rng.random((days, 1))
    minutes = empty * (1 + 4 * load**3) * (1 + rain * speed / 120)
    minutes = minutes * rng.gamma(16, 1 / 16, minutes.shape)
    x = np.stack(np.broadcast_arrays(empty, length, load, rain), axis=-1)
    diagonal = places.sum(axis=1)
    solver = solvers.ShortestPath(arcs, diagonal.argmin(), diagonal.argmax())
    return _generated(solver, _standardised(x), minutes, size)


def cook_county(seed, size, k=100):
    """The 100 tracts with the most deaths. The years are fixed, so a seed changes only the training."""
    x, deaths, years = overdose_years()
    return _split(solvers.TopK(deaths.shape[1], k), x, deaths, years)


def _icon(solver, x, c, seed, size):
    x, days = icon_days(x, seed)
    return _split(solver, x, c, [part[:size] for part in days])


def icon_knapsack(capacity, seed, size):
    weights, x, c = data.read_icon_knapsack(DATA / "icon" / "Data.npz")
    return _icon(solvers.Knapsack(weights, capacity), x, c, seed, size)


def icon_instance(number):
    return data.read_icon_scheduling(DATA / "icon" / f"load{number}_day01.txt")


def icon_prices():
    return data.read_icon_prices(DATA / "icon" / "prices2013.dat.gz")


def scheduling(seed, size, build=solvers.energy_scheduling):
    return _icon(build(*icon_instance(1)), *icon_prices(), seed, size)


def _smaller(build, divisor, seed, size, **options):
    return build(seed, max(10, size // divisor), **options)


TASKS = {
    **{f"grid {s}×{s}, degree {d}": partial(grid, s, d) for s in (5, 10) for d in (4, 6)},
    "knapsack 32×2": knapsack,
    "tour of 20": tour,
    "portfolio": portfolio,
    "assignment, waves": waves,
    "top 8 of 40, rules": rules,
    "cubic top 5": partial(_smaller, cubic, 4),
    "grid 5×5, degree 6, few": partial(_smaller, partial(grid, 5, 6), 10),
    "knapsack 32×2, few": partial(_smaller, knapsack, 10),
    "roads": partial(_smaller, roads, 16),
    **{f"ICON knapsack {room}": partial(icon_knapsack, room) for room in (60, 120, 180)},
    "ICON scheduling": scheduling,
    "Cook County": cook_county,
}
# Generated with `size` training instances, and with expected costs that are known.
WITH_A_NOISE_FLOOR = [name for name in list(TASKS)[:9] if not name.startswith("knapsack")]

# The defaults of `fit` were chosen on these, with seeds from 100 on. None is a task above.
FIRST_DEVELOPMENT_SEED = 100
DEVELOPMENT = {
    "grid 6×6, degree 3": partial(grid, 6, 3, size=600, features=8),
    "grid 8×8, degree 5": partial(grid, 8, 5, size=1000),
    "grid 6×6, degree 5, few": partial(grid, 6, 5, size=150),
    "knapsack 24×2": partial(knapsack, size=800, items=24, deg=5),
    "tour of 12": partial(tour, size=800, nodes=12, deg=3),
    "portfolio of 30": partial(portfolio, size=800, assets=30, deg=6),
    "assignment of 6, waves": partial(waves, size=700, side=6, features=3),
    "top 5 of 30, rules": partial(rules, size=700, items=30, k=5, features=5),
    "cubic top 4": partial(cubic, size=300, items=36, k=4),
    "roads, 200 junctions": partial(roads, size=50, junctions=200),
    "ICON knapsack 90": partial(icon_knapsack, 90, size=550),
    "ICON knapsack 200": partial(icon_knapsack, 200, size=550),
}
