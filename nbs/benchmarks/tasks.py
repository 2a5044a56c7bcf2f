"""The decision problems on which training methods are compared."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from harness import DATA
from real_data import icon_days

from epo_nb import data, solvers


class Task(NamedTuple):
    solver: Any
    train: data.DecisionDataset
    validation: data.DecisionDataset
    test: data.DecisionDataset

    def predictor(self, seed):
        """A new linear model: one for all costs, or one that all items share."""
        torch.manual_seed(seed)
        shape = self.train.feats.shape
        return torch.nn.Linear(shape[-1], self.solver.num_cost if len(shape) == 2 else 1)


def _split(solver, x, c, rows):
    return Task(solver, *(data.DecisionDataset(solver, x[part], c[part]) for part in rows))


def _generated(solver, x, c):
    """Training, validation and test instances in the proportions 5 : 1 : 5."""
    return _split(solver, x, c, np.split(np.arange(len(x)), [len(x) * 5 // 11, len(x) * 6 // 11]))


def grid(side, deg, seed, size, features=5, noise=0.5):
    x, c = data.shortest_path(size * 11 // 5, features, (side, side), deg, noise, seed)
    return _generated(solvers.ShortestPath.grid(side, side), x, c)


def knapsack(seed, size, items=32, deg=4):
    weights, x, c = data.knapsack(size * 11 // 5, 5, items, 2, deg, 0.5, seed)
    return _generated(solvers.Knapsack(weights, 20), x, c)


def tour(seed, size, nodes=20, deg=4):
    return _generated(solvers.TSP(nodes), *data.tsp(size * 11 // 5, 5, nodes, deg, 0.5, seed))


def portfolio(seed, size, assets=50, deg=4):
    covariance, x, c = data.portfolio(size * 11 // 5, 5, assets, deg, 1, seed)
    return _generated(solvers.Portfolio(covariance), x, c)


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


TASKS = {
    **{f"grid {s}×{s}, degree {d}": partial(grid, s, d) for s in (5, 10) for d in (4, 6)},
    "knapsack 32×2": knapsack,
    "tour of 20": tour,
    "portfolio": portfolio,
    **{f"ICON knapsack {room}": partial(icon_knapsack, room) for room in (60, 120, 180)},
    "ICON scheduling": scheduling,
}
