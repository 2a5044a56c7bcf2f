"""Every public entry point as a piece of work of size n: each function prepares and returns it."""

import tempfile
from functools import partial

import cvxpy as cp
import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import Ridge
from synthetic import judged_pairs

from epo_nb import compare, data, func, integrations, metrics, plots, preferences, solvers, train
from epo_nb.pool import SolutionPool

GRID, RNG, FOLDER = (
    solvers.ShortestPath.grid(10, 10),
    np.random.default_rng(0),
    tempfile.TemporaryDirectory(),
)


def instances(n):
    return data.DecisionDataset(GRID, *data.shortest_path(n, 5, (10, 10), 4, 0.5))


def solving(build, n, share=1):
    solver = build()
    return partial(solver.solve, RNG.random((max(1, n // share), solver.num_cost)))


def cvxpy_model():
    x, cost = cp.Variable(20, nonneg=True), cp.Parameter(20)
    return solvers.from_cvxpy(
        cp.Problem(cp.Maximize(cost @ x), [RNG.random((9, 20)) @ x <= 1]), cost
    )


def schedule():
    tasks = {"duration": [4, 6, 8], "earliest": 0, "latest": 48, "power": [3, 5, 2], "usage": 1}
    return solvers.energy_scheduling(pd.DataFrame(tasks), [2])


def one_epoch(kind, n):
    """Against a pool of fixed size, so that only the data grow."""
    dataset = instances(n)
    pool = SolutionPool(dataset.sols[:200], max_bytes=100_000)
    objective = train.objective.Objective(kind(GRID, pool=pool), dataset, use_costs=True)
    batches = torch.utils.data.DataLoader(dataset, 32)
    return lambda: [
        objective(c.flip(0).requires_grad_(), c, w, z).backward() for _, c, w, z in batches
    ]


def stored(thing, load):
    path = f"{FOLDER.name}/file"
    return lambda: (thing.save(path), load(path))


def judged_routes(n):
    criteria, (first, second) = RNG.random((8, 180)), GRID.solve(RNG.random((2, n, 180)))[0]
    return compare.Pairs(first, second, np.sign(((first - second) @ criteria[0]).round())), criteria


def separable(n):
    gaps = RNG.choice([-3, 0, 3], n) + RNG.uniform(-0.5, 0.5, n)
    Xi = RNG.normal(size=(n, 2))
    return compare.Pairs(
        Xi, Xi + np.column_stack([gaps, RNG.normal(size=n)]), np.sign(np.trunc(gaps))
    )


def scores(n):
    labels, gains = RNG.integers(-1, 2, 100 * n), RNG.normal(size=100 * n)
    return lambda: (compare.FpFnInv(labels, np.sign(gains)), compare.auc(labels, gains))


def hinge(n):
    pairs, pred = judged_routes(n)[0], torch.ones(n, 180, requires_grad=True)
    return lambda: preferences.ComparisonHinge(GRID)(pred, pairs.Xi, pairs.Xip, pairs.yi).backward()


SOLVERS = {
    "ShortestPath": (lambda: GRID, 1),
    "CellPath": (partial(solvers.CellPath, 12, 12), 1),
    "Knapsack": (partial(solvers.Knapsack, RNG.integers(3, 9, (2, 32)), 20), 1),
    "TSP": (partial(solvers.TSP, 20), 1),
    "Assignment": (partial(solvers.Assignment, 10), 1),
    "TopK": (partial(solvers.TopK, 100, 10), 1),
    "Portfolio": (partial(solvers.Portfolio, np.eye(50)), 1),
    "LinearProgram": (
        partial(solvers.LinearProgram, RNG.random((9, 20)), np.ones(9), sense="max"),
        1,
    ),
    "from_cvxpy": (cvxpy_model, 1),
    "energy_scheduling": (schedule, 10),
    "from_function": (partial(solvers.from_function, lambda cost: cost < 0.5, 50), 1),
}
LOSSES = "NCE CMAP SPOPlus PG ptLTR pdLTR prLTR lsLTR PFY DPO IMLE DBB NID".split()
WORK = {
    **{
        f"{name}.solve": partial(solving, build, share=share)
        for name, (build, share) in SOLVERS.items()
    },
    "ShortestPath(), n × 10 nodes": lambda n: partial(solvers.ShortestPath.grid, n, 10),
    "data.shortest_path": lambda n: partial(data.shortest_path, n, 5, (10, 10)),
    "data.knapsack": lambda n: partial(data.knapsack, n, 5, 100),
    "data.tsp": lambda n: partial(data.tsp, n, 5, 20),
    "data.portfolio": lambda n: partial(data.portfolio, n, 5, 100),
    "DecisionDataset": lambda n: partial(data.DecisionDataset, GRID, *instances(n)[:][:2]),
    "dataset save, load": lambda n: stored(
        instances(n), partial(data.DecisionDataset.load, solver=GRID)
    ),
    "SolutionPool": lambda n: partial(SolutionPool, instances(n).sols),
    **{f"{name}, one epoch": partial(one_epoch, getattr(func, name)) for name in LOSSES},
    "regret": lambda n: partial(metrics.regret, torch.nn.Linear(5, 180), instances(n)),
    "regret, worst ties": lambda n: partial(
        metrics.regret, np.ones((n, 180)), instances(n), ties="worst"
    ),
    "fit, 5 epochs": lambda n: partial(train.fit, torch.nn.Linear(5, 180), instances(n), epochs=5),
    'fit("auto")': lambda n: partial(train.fit, "auto", instances(n)),
    "PerItem.fit": lambda n: partial(integrations.PerItem(Ridge()).fit, *instances(n)[:][:2]),
    "regret_scorer": lambda n: partial(
        integrations.regret_scorer(GRID),
        Ridge().fit(*(xy := [t.numpy() for t in instances(n)[:][:2]])),
        *xy,
    ),
    "lightgbm_objective": lambda n: partial(
        integrations.lightgbm_objective(func.SPOPlus, d := instances(n)),
        d.costs.ravel(),
        np.ones(n * 180),
    ),
    "Pairs.from_ratings": lambda n: partial(
        compare.Pairs.from_ratings, RNG.random((n, 9)), RNG.random(n), num_pairs=9 * n
    ),
    "softCompareQP, linear": lambda n: partial(
        compare.softCompareQP, judged_pairs(10 * n, 10), "vanilladot"
    ),
    "softCompareQP, RBF": lambda n: partial(
        compare.softCompareQP, judged_pairs(n, 10), compare.rbfdot(0.1)
    ),
    "select_model, linear": lambda n: partial(
        compare.select_model, judged_pairs(n, 10), "vanilladot"
    ),
    "CompareFit.rank": lambda n: partial(
        compare.softCompareQP(judged_pairs(200, 10)).rank, RNG.random((10 * n, 10))
    ),
    "hardCompareLP": lambda n: partial(compare.hardCompareLP, separable(n)),
    "hardCompareQP": lambda n: partial(compare.hardCompareQP, separable(n)),
    "FpFnInv, auc": scores,
    "learn_costs": lambda n: partial(preferences.learn_costs, GRID, *judged_routes(n)),
    "Interview, first ask": lambda n: lambda: preferences.Interview(GRID, pool=n).ask(),
    "ComparisonHinge": hinge,
    "plot_pairs, drawn": lambda n: lambda: plots.plot_pairs(judged_pairs(n, 2)).draw(),
}
