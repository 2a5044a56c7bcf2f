"""Real PyEPO objects in the place of our solvers and datasets."""

import gurobipy
import loky
import numpy as np
import pyepo
import pytest
import torch
from problems import PACKED, WEIGHTS
from pyepo.data.dataset import optDataset
from pyepo.model.grb import optGrbModel
from torch.utils.data import DataLoader

from epo_nb import data, func, solvers
from epo_nb.metrics import regret
from epo_nb.solvers.foreign import as_solver


class Custom(optGrbModel):
    def __init__(self, build):
        self.build = build
        super().__init__()

    def _getModel(self):
        model = gurobipy.Model()
        return model, self.build(model)


@pytest.mark.parametrize("backend", ["gurobi", "ortools"])
@pytest.mark.parametrize("sense", ["min", "max"])
def test_switching_is_one_line(sense, backend):
    if sense == "min":
        x, c = data.shortest_path(96, 3, (3, 3), deg=2, noise_width=0.2)
        optmodel = pyepo.model.shortestPathModel((3, 3), backend=backend)
    else:
        weights, x, c = data.knapsack(96, 3, 8, deg=2, noise_width=0.2)
        optmodel = pyepo.model.knapsackModel(weights, [15], backend=backend)
    dataset = optDataset(optmodel, x, c)
    torch.manual_seed(0)
    model = torch.nn.Linear(3, c.shape[1])
    loss = func.CMAP(optmodel, processes=2, solve_ratio=0.3, dataset=dataset)
    optimizer, before = torch.optim.Adam(model.parameters(), lr=0.03), regret(model, dataset)
    for _ in range(15):
        for x, _c, w, _z in DataLoader(dataset, batch_size=32):
            optimizer.zero_grad()
            loss(model(x), w).backward()
            optimizer.step()
    after = regret(model, dataset)
    assert after < before / 2
    assert np.isclose(
        after, pyepo.metric.regret(model, optmodel, DataLoader(dataset, 32)), atol=1e-5
    )


def test_labels_are_checked_across_libraries():
    x, c = data.shortest_path(20, 3, (3, 4), deg=4, noise_width=0.5)
    dataset = optDataset(pyepo.model.shortestPathModel((3, 4)), x, c)
    assert len(func.NCE(solvers.ShortestPath.grid(3, 4), dataset=dataset).pool) > 1
    with pytest.raises(ValueError, match="another problem"):
        func.NCE(solvers.ShortestPath.grid(4, 3), dataset=dataset)


def test_a_large_offset_is_solved_exactly():
    optmodel = pyepo.model.knapsackModel(WEIGHTS, [20, 20])
    values = 1e5 + np.random.default_rng(0).uniform(0, 10, (40, 10))
    np.testing.assert_allclose(
        as_solver(optmodel).solve(values)[1], (values @ PACKED.T).max(1), 1e-9
    )
    assert optmodel._model.Params.MIPGap == 1e-4


def test_known_costs_reach_the_regret():
    def build(model):
        x, fee = model.addVars(2, vtype="B"), model.addVar(obj=5.0)
        model.addConstr(x.sum() == 1)
        model.addConstr(fee >= x[0])
        return x

    dataset = data.DecisionDataset(Custom(build), [[0], [1]], [[1, 3], [1, 9]])
    assert dataset.sols.tolist() == [[0, 1, 0], [1, 0, 5]]
    assert regret(dataset.costs, dataset) == 0
    assert regret([[0, 9], [0, 9]], dataset, "none").tolist() == [3, 0]


def test_an_unbounded_model_gives_no_stale_label():
    def build(model):
        x = model.addVars(2, vtype="I")
        model.addConstr(x.sum() >= 1)
        return x

    with pytest.raises(solvers.SolveError, match="row 1 .*unbounded"):
        data.DecisionDataset(Custom(build), [[0], [1]], [[1, 2], [1, -2]])


@pytest.mark.parametrize("options", [{}, {"backend": "pyomo", "solver": "appsi_highs"}])
def test_workers_keep_later_constraints(options):
    optmodel = pyepo.model.knapsackModel(WEIGHTS, [20, 20], **options).addConstr(np.ones(10), 2)
    values = np.random.default_rng(0).uniform(1, 2, (8, 10))
    with loky.ProcessPoolExecutor(2) as executor:
        assert (data.DecisionDataset(optmodel, values, values, executor).sols.sum(1) == 2).all()


def test_labels_with_helper_variables():
    from pyepo import dsl

    sites, take = (dsl.Variable(size, vtype=pyepo.EPO.BINARY) for size in (2, 4))
    problem = dsl.Problem(dsl.Maximize(dsl.Parameter(4) @ take), [take.sum() - sites.sum() <= 0])
    optmodel, values = problem.compile(backend="gurobi"), np.random.default_rng(0).random((9, 4))
    theirs, best_two = optDataset(optmodel, values, values), solvers.TopK(4, 2)
    ours, pred = data.DecisionDataset(best_two, values, values), theirs.costs.flip(0)
    assert torch.equal(
        data.DecisionDataset(optmodel, values, solutions=theirs.sols).sols, ours.sols
    )
    value = func.CMAP(optmodel, pool=theirs.sols)(pred, theirs.sols)
    assert value == func.CMAP(best_two, dataset=ours)(pred, ours.sols)
