"""`fit` on models, data and interruptions that its notebooks do not show."""

import signal
import subprocess
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
import torch
from losses import problem
from torch import nn

from epo_nb import data, func, solvers
from epo_nb.data import DecisionDataset
from epo_nb.integrations import lightgbm_objective, to_rows
from epo_nb.metrics import regret
from epo_nb.train import fit

GRID = solvers.ShortestPath.grid(4, 4)
X, C = data.shortest_path(500, 3, (4, 4), deg=6, noise_width=0.3)
SEEN, TEST = DecisionDataset(GRID, X[:250], C[:250]), DecisionDataset(GRID, X[250:], C[250:])
RUN = """
import os, sys, torch
from epo_nb import data, solvers, train
class Dies(torch.nn.Module):
    calls = 0
    def forward(self, x):
        Dies.calls += self.training
        if Dies.calls == int(sys.argv[2]):
            os.kill(os.getpid(), 9)
        return x
torch.manual_seed(0)
layers = torch.nn.Linear(3, 16), torch.nn.BatchNorm1d(16), torch.nn.Dropout(0.1), Dies()
model = torch.nn.Sequential(*layers, torch.nn.Linear(16, 40))
dataset = data.DecisionDataset(solvers.ShortestPath.grid(5, 5), *data.shortest_path(160, 3, deg=6))
trained = train.fit(model, dataset, epochs=8, batch_size=32, checkpoint=sys.argv[1])
print(trained.history.drop(columns="seconds").to_csv(), [p.tolist() for p in trained.predictor.parameters()])
"""


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    def run(name, dies_at):
        command = [sys.executable, "-c", RUN, tmp_path / name, str(dies_at)]
        return subprocess.run(command, capture_output=True, text=True)

    whole = run("whole", -1)
    assert whole.returncode == 0, whole.stderr
    assert [run("killed", step).returncode for step in (14, 31)] == [-signal.SIGKILL] * 2
    assert run("killed", -1).stdout == whole.stdout


def test_a_checkpoint_belongs_to_one_run(tmp_path):
    options = {"epochs": 5, "checkpoint": tmp_path / "run"}
    first, again = (fit(nn.Linear(3, 24), SEEN, **options) for _ in range(2))
    assert np.array_equal(first.predict(X), again.predict(X))
    for dataset, loss in ((TEST, None), (SEEN, func.SPOPlus)):
        with pytest.raises(ValueError, match="other data, settings or model"):
            fit(nn.Linear(3, 24), dataset, loss, **options)


def test_a_checkpoint_notices_settings_inside_the_model_and_the_loss(tmp_path):
    def run(dropout, power):
        model = nn.Sequential(nn.Dropout(dropout), nn.Linear(3, 24))
        fit(
            model,
            SEEN,
            lambda pred, c: abs(pred - c) ** power,
            epochs=1,
            checkpoint=tmp_path / "run",
        )

    run(0.1, 2)
    for changed in ((0.5, 2), (0.1, 1)):
        with pytest.raises(ValueError, match="other data, settings or model"):
            run(*changed)


@pytest.mark.parametrize("last", [nn.Identity, nn.Softplus])
def test_a_network_beats_the_linear_baseline_and_is_left_as_it_was(last):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 32), nn.ReLU(), nn.Linear(32, 24), last())
    before, random_state = model[0].weight.clone(), torch.get_rng_state()
    trained = fit(model, SEEN)
    assert torch.equal(model[0].weight, before) and torch.equal(torch.get_rng_state(), random_state)
    assert regret(trained, TEST) < regret(fit(nn.Linear(3, 24), SEEN, "mse"), TEST)
    assert last is nn.Identity or trained.predict(X).min() >= 0


def test_the_best_weights_come_back_and_a_bad_loss_stops_early():
    trained = fit(nn.Linear(3, 24), SEEN, lambda pred, w: -(pred * w).sum(), validation=TEST)
    assert np.isclose(regret(trained, TEST), trained.history.regret.min())
    assert trained.history.epoch.max() < 20


@pytest.mark.parametrize("sense", ["min", "max"])
def test_known_costs_keep_their_units(sense):
    dataset = problem(sense, 1)
    trained = fit(nn.Linear(3, 8), dataset)
    assert abs(trained.predict(dataset.feats) - dataset.exact_costs).mean() < 0.3
    observed = DecisionDataset(dataset.solver, dataset.feats, solutions=dataset.sols)
    imitator = fit(nn.Linear(3, 8), observed)
    assert "mismatch" in imitator.history
    assert regret(imitator, dataset) < regret(0 * dataset.costs, dataset) / 8


def test_a_solver_that_needs_positive_costs():
    rng = np.random.default_rng(0)
    maps = rng.normal(size=(150, 1, 4, 4))
    dataset = DecisionDataset(solvers.CellPath(4, 4), maps, np.exp(2 * maps[:, 0]))
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(1, 8, 1), nn.ReLU(), nn.Conv2d(8, 1, 1), nn.Flatten())
    assert regret(fit(model, dataset, epochs=15), dataset) < regret(np.ones((150, 16)), dataset) / 5


def test_tables_are_matched_by_name():
    table, names = pd.DataFrame(X, columns=["a", "b", "c"]), [f"arc {k}" for k in range(24)]
    costs, shuffled = pd.DataFrame(C, columns=names), table[["c", "a", "b"]].assign(extra=1)
    seen = DecisionDataset(GRID, table[:250], costs[:250])
    trained = fit(nn.Linear(3, 24), seen, validation=DecisionDataset(GRID, shuffled[250:], C[250:]))
    assert np.array_equal(trained.decide(shuffled), trained.decide(X))
    assert np.isclose(regret(trained, TEST), trained.history.regret.min())
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        trained.decide(table[["a", "c"]])
    with pytest.raises(ValueError, match="costs are in the order"):
        regret(trained, DecisionDataset(GRID, table, costs[names[::-1]]))


def test_mistakes_are_named():
    with pytest.raises(ValueError, match=r"output has shape .* expected \(rows, 24\)"):
        fit(nn.Linear(3, 23), SEEN)
    with pytest.raises(TypeError, match="expected 'mse', or a loss"):
        fit(nn.Linear(3, 24), SEEN, "spo")
    with pytest.raises(ValueError, match="needs true costs"):
        fit(nn.Linear(3, 24), DecisionDataset(GRID, X[:250], solutions=SEEN.sols), func.SPOPlus)


@pytest.mark.parametrize("loss", [func.CMAP, func.SPOPlus, func.NID])
@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_lightgbm_learns_in_any_units(loss, unit):
    x = np.random.default_rng(0).normal(size=(400, 24, 2))
    instances = DecisionDataset(GRID, x, unit * (1 + x[..., 0] ** 2))
    seen, test = instances.take(slice(200)), instances.take(slice(200, None))
    options = {"verbose": -1, "num_threads": 1, "objective": lightgbm_objective(loss, seen)}
    rows = lightgbm.Dataset(to_rows(seen.feats, 24), seen.costs.numpy().ravel())
    predicted = lightgbm.train(options, rows, 30).predict(to_rows(test.feats, 24)).reshape(-1, 24)
    assert regret(predicted, test) < regret(np.ones((200, 24)), test) / 5


def test_a_run_that_is_out_of_time_resumes_to_the_same_weights(tmp_path):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 24))
    for name, model in {"linear": nn.Linear(3, 24), "network": network}.items():
        options = {"epochs": 3, "checkpoint": tmp_path / name}
        early = fit(model, SEEN, time_budget=0, **options)
        assert regret(early, TEST) < regret(model, TEST)
        resumed, whole = fit(model, SEEN, **options), fit(model, SEEN, epochs=3)
        assert np.array_equal(resumed.predict(X), whole.predict(X))
        assert resumed.history.stage.equals(whole.history.stage)
