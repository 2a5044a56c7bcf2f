"""`fit("auto")` finds the kind of model that made the data, says so, and stores it."""

import itertools
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from epo_nb import data, solvers
from epo_nb.data import DecisionDataset
from epo_nb.metrics import regret
from epo_nb.train import Trained, fit

PICK = solvers.TopK(10, 3)
TRUTHS = {
    "linear": lambda x: x[..., 0] - x[..., 1],
    "linear on logs": lambda x: np.exp(x[..., 0] - x[..., 1]),
    "quadratic": lambda x: x[..., 0] * x[..., 1],
    "smooth": lambda x: np.sin(1.5 * x[..., 0]) + np.cos(1.5 * x[..., 1]),
    "network": lambda x: abs(x.sum(axis=-1)),
    "trees": lambda x: 2.0 * ((x[..., 0] > 0.5) & (x[..., 1] < 0)) - (x[..., 2] > -1),
}


def made_by(truth, count=200, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 10, 3))
    mean, noise = TRUTHS[truth](x), 0.2 * rng.normal(size=(count, 10))
    costs = mean * np.exp(noise) if "logs" in truth else mean + noise
    return DecisionDataset(PICK, x, costs), mean


@pytest.mark.parametrize("truth", TRUTHS)
def test_it_finds_the_family_and_comes_near_the_noise_floor(truth, tmp_path):
    trained, (test, mean) = fit("auto", made_by(truth)[0]), made_by(truth, 500, seed=1)
    assert regret(trained, test) < 1.25 * regret(mean, test)
    choice = trained.candidates.query("chosen").iloc[0]
    assert choice.candidate == truth or (choice.candidate == "blend" and f"% {truth}" in choice.why)

    trained.save(tmp_path / "model")
    loaded = Trained.load(tmp_path / "model", PICK)
    assert np.array_equal(loaded.predict(test.feats), trained.predict(test.feats))
    assert loaded.candidates.equals(trained.candidates)


def test_it_knows_which_item_a_row_is():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 10, 1))
    dataset = DecisionDataset(PICK, x, np.arange(10) / 3 + x[..., 0] * rng.normal(size=10))
    assert regret(fit("auto", dataset.take(slice(200))), dataset.take(slice(200, None))) < 1e-3


def test_pure_noise_mostly_gets_the_simplest_model():
    choices = []
    for rng in map(np.random.default_rng, range(8)):
        noise = DecisionDataset(PICK, rng.normal(size=(15, 2)), rng.normal(size=(15, 10)))
        choices.append(fit("auto", noise).candidates.chosen[0])
    assert sum(choices) >= 6


def test_from_decisions_alone(tmp_path):
    grid = solvers.ShortestPath.grid(4, 4)
    instances = DecisionDataset(grid, *data.shortest_path(800, 3, (4, 4), deg=4))
    seen, test = instances.take(slice(300)), instances.take(slice(300, None))
    trained = fit("auto", DecisionDataset(grid, seen.feats, solutions=seen.sols))
    assert "mismatch" in trained.candidates and regret(trained, test) < 0.005
    trained.save(tmp_path / "model")
    assert np.array_equal(
        Trained.load(tmp_path / "model", solver=grid).decide(test.feats), trained.decide(test.feats)
    )


def test_a_seed_fixes_the_result_and_spares_the_callers_random_numbers():
    dataset, before = made_by("trees")[0], torch.get_rng_state()
    first, again = (fit("auto", dataset, seed=3).predict(dataset.feats) for _ in range(2))
    assert np.array_equal(first, again) and torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("budget", [0, 40, 100])
def test_a_time_budget_is_kept(budget, monkeypatch):
    dataset, clock = made_by("trees")[0], itertools.count()
    ticking = SimpleNamespace(perf_counter=lambda: next(clock))  # a second for each look at it
    for name, module in list(sys.modules.items()):
        if name.startswith("epo_nb.train") and hasattr(module, "time"):
            monkeypatch.setattr(module, "time", ticking)
    trained = fit("auto", dataset, time_budget=budget)
    assert next(clock) < budget + 25
    assert trained.candidates.set_index("candidate").why["trees"] == "out of time"
    assert trained.candidates.chosen.sum() == 1 and regret(trained, dataset) < 0.7


@pytest.mark.parametrize("count", [2, 3, 7])
@pytest.mark.parametrize("shape", [(), (1,), (40,), (10, 1), (3, 10), (2, 5), (4, 4, 4)])
def test_few_instances_of_any_shape(count, shape):
    rng = np.random.default_rng(0)
    dataset = DecisionDataset(
        PICK, rng.random((count, *shape)), np.arange(10) + rng.random((count, 10))
    )
    assert regret(fit("auto", dataset, split="time" if count == 3 else "random"), dataset) < 0.01


@pytest.mark.parametrize("cost", [0, 5])
def test_constant_costs_and_features(cost):
    dataset = DecisionDataset(PICK, np.ones((30, 2)), np.full((30, 10), cost))
    np.testing.assert_allclose(fit("auto", dataset).predict([1, 1]), cost, atol=1e-6)


def test_a_file_says_how_it_is_loaded(tmp_path):
    dataset, line = made_by("linear", 20)[0], torch.nn.Linear(3, 1)
    fit("auto", dataset).save(tmp_path / "auto")
    fit(line, dataset, "mse").save(tmp_path / "line")
    with pytest.raises(ValueError, match=r"expected load\(path, solver\)"):
        Trained.load(tmp_path / "auto", line, PICK)
    with pytest.raises(ValueError, match=r"expected load\(path, predmodel, solver\)"):
        Trained.load(tmp_path / "line", PICK)
    with pytest.raises(TypeError, match="needs the solver"):
        Trained.load(tmp_path / "line", line)


def test_it_loads_no_optional_package():
    program = (
        "import sys; from epo_nb import data, solvers, train;"
        "rows = data.DecisionDataset(solvers.ShortestPath.grid(5, 5), *data.shortest_path(30, 2));"
        "train.fit('auto', rows); print({'lightgbm', 'pyepo', 'plotnine'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
