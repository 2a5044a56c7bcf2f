"""PyEPO, as the benchmarks run it, and the training loop that both sides share."""

import contextlib
import io
import logging
import warnings
from functools import partial

import gurobipy
import multiprocess
import numpy as np
import pyepo
import torch
from harness import race, timed
from torch.utils.data import DataLoader

# PyEPO's forked workers deadlock in a process whose solvers have already started threads.
multiprocess.set_start_method("forkserver", force=True)
multiprocess.set_forkserver_preload(["pyepo"])
with contextlib.redirect_stdout(io.StringIO()):
    gurobipy.setParam("OutputFlag", 0)
logging.getLogger("pyepo").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", module="pyepo")


def backends(build):
    """A built-in model on each backend that is installed."""
    return {
        "Gurobi": build(backend="gurobi"),
        "OR-Tools": build(backend="ortools"),
        "Pyomo with HiGHS": build(backend="pyomo", solver="appsi_highs"),
    }


def _loop(model, costs):
    solutions = []
    for cost in costs:
        model.setObj(cost)
        solutions.append(model.solve()[0])
    return np.array(solutions)


def _in_workers(layer, costs):
    return layer(torch.tensor(costs)).numpy()


def solving(models, costs):
    """Ways to solve `costs`: the two quickest models on a sample, with one worker and with two."""
    seconds = {}
    for name, model in models.items():
        _loop(model, costs[:1])
        seconds[name] = timed(partial(_loop, model, costs[1:6]))[0]
    ways = {}
    for name in sorted(seconds, key=seconds.get)[:2]:
        if seconds[name] < 3 * min(seconds.values()):
            ways[name] = partial(_loop, models[name], costs)
            layer = pyepo.func.NID(models[name], processes=2)
            ways[f"{name}, 2 workers"] = partial(_in_workers, layer, costs)
    return ways


def solve_race(work, solver, models, costs, repeats, tolerance=1e-5):
    """`solver` against PyEPO's models, each side at its best worker count."""

    def as_good(ours, theirs):
        # The peer stops at its solvers' default gap of 1e-4.
        excess = solver.sign * ((costs * theirs).sum(axis=1) - ours[1]) / abs(ours[1])
        assert -tolerance < excess.min() and excess.max() < max(2e-4, tolerance), (
            excess.min(),
            excess.max(),
        )

    ours = {f"processes={n}": partial(solver.solve, costs, processes=n) for n in (1, 2)}
    return race(work, ours, solving(models, costs), repeats, as_good)


def quickest(models, costs):
    """The backend that solves a sample fastest."""
    return min(models.values(), key=lambda model: timed(partial(_loop, model, costs[:40]))[0])


def train(model, loss, dataset, epochs, lr=0.01, call=lambda loss, pred, c, w, z: loss(pred, w)):
    """The usual loop. Yields after each epoch."""
    optimizer = torch.optim.Adam(model.parameters(), lr=lr)
    loader = DataLoader(dataset, batch_size=32, shuffle=True)
    for epoch in range(epochs):
        for x, c, w, z in loader:
            value = call(loss, model(x).flatten(1), c, w, z)
            optimizer.zero_grad()
            value.backward()
            optimizer.step()
        yield epoch
