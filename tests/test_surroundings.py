"""The libraries, devices and machines that the package has to live with."""

import datetime
import os
import shutil
import subprocess
import sys

import highspy
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from losses import LOSSES, build, call, problem

from epo_nb import compare, data, func, solvers, train
from epo_nb.metrics import regret
from epo_nb.solvers.foreign import as_solver


def test_it_runs_where_nothing_can_be_written(root, tmp_path):
    # A file in the place of each cache folder stops root too, which permissions would not.
    shutil.copytree(root / "epo_nb", tmp_path / "epo_nb", ignore=shutil.ignore_patterns("__pyc*"))
    for folder in {path.parent for path in tmp_path.rglob("*.py")}:
        (folder / "__pycache__").touch()
    program = (
        "import epo_nb.solvers as s; assert s.__file__.startswith(__import__('os').getcwd());"
        "print(s.ShortestPath.grid(2, 2).solve([1, 5, 1, 1])[1])"
    )
    environment = {"HOME": os.devnull, "PATH": os.environ["PATH"]}
    run = [sys.executable, "-c", program]
    assert subprocess.check_output(run, cwd=tmp_path, env=environment, text=True) == "2.0\n"


@pytest.mark.skipif(torch.__version__ < "2.10", reason="cannot simulate a device in Python")
def test_fit_on_a_device_without_float64(root):
    command = [sys.executable, root / "tests" / "no_float64.py"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]


@pytest.mark.parametrize("name", LOSSES)
def test_compiling_changes_nothing_and_traces_no_solver(name):
    dataset, graphs, gradients = problem(), [], []
    x, *labels = dataset[:8]

    def backend(graph, inputs):
        graphs.append(graph.print_readable(False))
        return graph.forward

    for wrap in (lambda step: step, torch.compile(backend=backend)):
        torch.compiler.reset()
        torch.manual_seed(0)
        model, loss = torch.nn.Linear(3, 8), build(name, dataset)

        def step(model=model, loss=loss):
            call(name, loss, model(x), *labels).sum().backward()

        wrap(step)()
        gradients.append(model.weight.grad)
    assert torch.equal(*gradients)
    assert graphs and not any("epo_nb/" in graph for graph in graphs)


@pytest.mark.parametrize("name", LOSSES)
def test_no_gradient_reaches_the_true_costs(name):
    dataset = problem()
    _, c, w, z = dataset[:8]
    pred, c, z = (t.clone().requires_grad_() for t in (c.flip(0), c, z))
    loss = build(name, dataset)
    labels = {"true_cost": c, "true_sol": w, "true_obj": z}
    loss(pred, **{label: labels[label] for label in loss.labels}).sum().backward()
    assert pred.grad is not None and c.grad is None and z.grad is None


@pytest.mark.parametrize("kind", [func.PFY, func.DPO])
@pytest.mark.parametrize("setting", [{"sigma": 0.01}, {"n_samples": 1}, {"multiplicative": True}])
def test_assigning_a_setting_takes_effect(kind, setting):
    dataset, gradients = problem(), []
    assigned, built = kind(dataset.solver, seed=0), kind(dataset.solver, seed=0, **setting)
    setattr(assigned, *next(iter(setting.items())))
    for loss in (assigned, built):
        pred = dataset.costs.flip(0).requires_grad_()
        value = loss(pred, dataset.sols) if loss.labels else loss(pred) * dataset.costs
        gradients += torch.autograd.grad(value.sum(), pred)
    assert torch.equal(*gradients)
    with pytest.raises(ValueError, match="sigma"):
        assigned.sigma = -1


def test_highs_can_be_used_beside_ours_with_any_threads():
    solver = solvers.LinearProgram([[2, 2]], [3], integrality=1, sense="max")
    for threads in (3, 2, 1):
        assert solver.solve([1, 2])[1] == 2
        theirs = highspy.Highs()
        theirs.silent()
        theirs.setOptionValue("threads", threads)
        x, y = theirs.addVariable(), theirs.addVariable()
        theirs.addConstr(x + y <= 4)
        theirs.maximize(x + 2 * y)
        assert theirs.getObjectiveValue() == 8


MANY = [solvers.TopK(3, 1)] * 5000


@pytest.mark.parametrize(
    "wrong",
    [
        lambda: func.SPOPlus(MANY),
        lambda: func.SPOPlus(MANY[0], reduction=MANY),
        lambda: func.SPOPlus(MANY[0], processes=MANY),
        lambda: func.IMLE(MANY[0], distribution=MANY),
        lambda: solvers.from_function(MANY, 3),
        lambda: solvers.ShortestPath([range(5000)], 0, 1),
        lambda: solvers.LinearProgram([[1]], [1], c=[1], predicted=list(range(5000))),
        lambda: train.fit(MANY, problem()),
        lambda: train.fit(torch.nn.Linear(3, 8), problem(), MANY),
        lambda: compare.softCompareQP(compare.Pairs([0, 1], [2, 1], [1, 0]), MANY),
        lambda: compare.softCompareQP(compare.Pairs([0, 1], [2, 1], [1, 0]), "x" * 5000),
    ],
)
def test_errors_stay_short(wrong):
    with pytest.raises((TypeError, ValueError)) as caught:
        wrong()
    assert len(str(caught.value)) < 700


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("when", [datetime.datetime(2020, 1, 1), datetime.timedelta(3)])
def test_a_time_is_no_cost(library, when):
    with pytest.raises(ValueError, match="'when'"):
        solvers.TopK(2, 1).solve(library.DataFrame({"a": [1.0], "when": [when]}))


@pytest.mark.parametrize("size", [1e-30, 1e-3, 1e9, 1e300])
def test_users_code_sees_the_users_numbers(size):
    seen, costs = [], size * np.array([3.0, 1, 2])

    def cheapest(given):
        seen.append(given.copy())
        return np.eye(3)[given.argmin()]

    class Subclass(solvers.Solver):
        def minimize(self, queries):
            return np.array([cheapest(query) for query in queries])

    class Model:
        num_cost, modelSense = 3, 1

        def setObj(self, given):
            self.given = given

        def solve(self):
            return cheapest(self.given), self.given.min()

    for solver in (solvers.from_function(cheapest, 3), Subclass(3), as_solver(Model())):
        assert solver.solve(costs)[1] == size and np.array_equal(seen[-1], costs)


@pytest.mark.parametrize("ban", [1e3, 1e6, 1e12])
def test_a_ban_hides_neither_a_wrong_label_nor_a_tie(ban):
    solver, costs = solvers.TopK(4, 1, "min"), [[1, 1.001, 2, ban]]
    mislabelled = data.DecisionDataset(solver, [[0]], costs, solutions=[[0, 1, 0, 0]])
    with pytest.raises(ValueError, match="not optimal"):
        regret(costs, mislabelled)
    dataset = data.DecisionDataset(solver, [[0]], costs)
    for predicted, worst in (([5, 5, 5, 6], 2), ([5, 5, 6, ban], 1.001), ([5, 5, 5, 5], ban)):
        assert regret([predicted], dataset, "sum", ties="worst") == pytest.approx(worst - 1)
