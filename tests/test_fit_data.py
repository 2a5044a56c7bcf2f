"""`fit` on data that would drown the signal, with each kind of model."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LinearRegression
from torch import nn

from epo_nb import data, func, solvers
from epo_nb.data import DecisionDataset
from epo_nb.metrics import regret
from epo_nb.train import Trained, fit
from epo_nb.train.auto.candidates import Candidate
from epo_nb.train.lesson import Lesson

GRID = solvers.ShortestPath.grid(4, 4)
X, C = (part.astype(float) for part in data.shortest_path(700, 3, (4, 4), deg=2, noise_width=0.25))
KINDS = ["linear", "network", "auto"]


def model_of(kind, inputs, outputs):
    torch.manual_seed(0)
    if kind == "network":
        return nn.Sequential(nn.Linear(inputs, 32), nn.ReLU(), nn.Linear(32, outputs))
    return nn.Linear(inputs, outputs) if kind == "linear" else kind


def halves(solver, x, costs, rows=300):
    instances = DecisionDataset(solver, x, costs)
    return instances.take(slice(rows)), instances.take(slice(rows, None))


def plain_regret(x, costs, test, rows=300):
    return regret(LinearRegression().fit(x[:rows], costs[:rows]).predict(x[rows:]), test, "mean")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("case", ["offset", "closed", "closed when flagged", "closed at random"])
def test_huge_numbers_do_not_drown_the_rest(kind, case):
    rng = np.random.default_rng(0)
    flag = rng.random(700) < 0.2
    x, costs = np.column_stack([X, flag]), C + (1e8 if case == "offset" else 0)
    days = {"closed": True, "closed when flagged": flag, "closed at random": rng.random(700) < 0.05}
    costs[:, 1] = np.where(days.get(case, False), 1e9, costs[:, 1])
    seen, test = halves(GRID, x, costs)
    assert regret(fit(model_of(kind, 4, 24), seen), test, "mean") < 1.3 * plain_regret(
        x, costs, test
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_shared_model_keeps_off_a_road_that_is_always_closed(kind):
    x = np.random.default_rng(0).random((200, 24, 1))
    costs = 1 + x[..., 0]
    costs[:, 0] = 1e9
    seen, test = halves(GRID, x, costs, 100)
    assert regret(fit(model_of(kind, 1, 1), seen), test) < 0.001


def test_a_constant_in_the_objective_changes_nothing():
    weights, x, values = data.knapsack(250, 3, 8, deg=6, noise_width=0.25)
    regrets = []
    for constant in (0, -1e10):
        share, value = cp.Variable(8, bounds=[0, 1]), cp.Parameter(8)
        problem = cp.Problem(cp.Maximize(value @ share + constant), [weights @ share <= 15])
        seen, test = halves(solvers.from_cvxpy(problem, value), x, values, 150)
        trained = fit(model_of("linear", 3, 8), seen, epochs=5, warm_start=False, lr=0.2)
        regrets.append(regret(trained, test, "mean"))
    assert regrets[1] == pytest.approx(regrets[0], rel=0.05)


@pytest.mark.parametrize("kind, loss", [("linear", func.SPOPlus), ("linear", None), ("auto", None)])
def test_a_covering_program_stays_bounded_far_from_the_data(kind, loss):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 2))
    diet = solvers.LinearProgram(-rng.uniform(0.1, 1, (2, 5)), -np.ones(2))
    dataset = DecisionDataset(diet, x, np.exp(x @ rng.normal(size=(2, 5)) / 2))
    trained = fit(model_of(kind, 2, 5), dataset, loss, **({} if kind == "auto" else {"epochs": 2}))
    assert regret(trained, dataset) < 0.2 and trained.predict(20 * x).min() > 0


def test_a_line_of_the_wrong_sign_is_turned():
    x = np.random.default_rng(1).uniform(-1, 1, (300, 40, 1))
    seen, test = halves(solvers.TopK(40, 3, "min"), x, 0.7 * x - x**3, 150)
    model = model_of("linear", 1, 1)
    assert regret(fit(model, seen), test) < regret(fit(model, seen, "mse"), test) / 2


def test_the_held_out_fifth_is_used_in_the_end():
    seen, _ = halves(GRID, X, C)
    expected = LinearRegression().fit(X[:300], C[:300]).predict(X)
    assert abs(fit(nn.Linear(3, 24), seen, "mse").predict(X) - expected).max() < 0.01


@pytest.mark.parametrize("kind", KINDS)
def test_validation_is_never_trained_on(kind):
    seen = DecisionDataset(solvers.TopK(2, 1), X[:50], C[:50, :2] + [9, 0])
    opposite = DecisionDataset(seen.solver, X, C[:, :2] + [0, 9])
    trained = fit(model_of(kind, 3, 2), seen, "mse", validation=opposite)
    assert trained.decide(X)[:, 0].all()


def test_a_split_by_time_judges_on_the_last_rows():
    profits = np.repeat([[2.0, 1.0], [1.0, 2.0]], [80, 20], axis=0)
    dataset = DecisionDataset(solvers.TopK(2, 1), np.ones((100, 1)), profits)
    assert fit(nn.Linear(1, 2), dataset, "mse", split="time").history.regret[0] == 0.5


@pytest.mark.parametrize(
    "kind, loss", [*((kind, None) for kind in KINDS), ("linear", func.SPOPlus)]
)
def test_weights_decide_which_instances_are_learned(kind, loss):
    is_misleading = np.arange(300) % 3 > 0
    costs = C.copy()
    costs[:300][is_misleading] = C[:300][is_misleading, ::-1]
    seen, test = halves(GRID, X, costs)
    weighted = fit(model_of(kind, 3, 24), seen, loss, weights=np.where(is_misleading, 1e-3, 1))
    assert regret(weighted, test, "mean") < 1.6 * plain_regret(X, C, test)


@pytest.mark.parametrize("kind", [*KINDS, LinearRegression()])
def test_missing_features(kind, tmp_path):
    table = pd.DataFrame(X, columns=["a", "b", "c"]).assign(never=np.nan)
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.03)
    seen, test = halves(GRID, table, C)
    trained = fit(model_of(kind, 4, 24), seen)
    assert regret(trained, test, "mean") < 1.6 * plain_regret(X, C, test)
    if kind in KINDS:
        trained.save(tmp_path / "model")
        loaded = Trained.load(tmp_path / "model", model_of(kind, 4, 24), GRID)
        assert np.array_equal(loaded.predict(table), trained.predict(table))


@pytest.mark.parametrize("kind", ["linear", "auto"])
def test_a_gap_is_refused_if_training_had_none(kind):
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    trained = fit(model_of(kind, 3, 24), DecisionDataset(GRID, table, C), "mse")
    table.loc[5, "b"] = np.nan
    for use in (trained.decide, lambda table: regret(trained, DecisionDataset(GRID, table, C))):
        with pytest.raises(ValueError, match="row 5, column 'b'"):
            use(table)


def test_channels_in_different_units():
    rng = np.random.default_rng(0)
    maps = rng.random((120, 2, 4, 4)) * np.array([1e4, 1])[:, None, None]
    seen, test = halves(solvers.CellPath(4, 4), maps, 0.1 + maps[:, 0] / 1e4 + 3 * maps[:, 1], 80)
    torch.manual_seed(0)
    for model in (nn.Conv2d(2, 1, 1), "auto"):
        assert regret(fit(model, seen), test) < 0.002


def test_the_refit_learns_a_feature_that_varies_only_in_the_last_rows():
    is_new = (np.arange(60) >= 50)[:, None]
    dataset = DecisionDataset(solvers.TopK(2, 1), is_new, np.where(is_new, [2, 6], [2, 1]))
    trained = fit(nn.Linear(1, 2), dataset, split="time")
    assert trained.decide([[0], [1]]).tolist() == [[1, 0], [0, 1]]


def test_recent_weights_rule_on_logarithms_too():
    costs = np.repeat([[9.0, 1.0], [1.0, 1.2]], [150, 50], axis=0)
    lesson = Lesson.of(
        DecisionDataset(solvers.TopK(2, 1), np.ones(200), costs),
        2.0 ** torch.arange(-199.0, 1).double(),
    )
    candidate, x = Candidate("linear on logs", 1, 1), torch.zeros(200, 1, 1)
    candidate.learn(x, lesson, seed=0)
    np.testing.assert_allclose(candidate(x)[0], [1, 1.2], rtol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_road_that_closes_rarely_and_without_warning_is_never_taken(seed):
    costs = C.copy()
    costs[np.random.default_rng(seed).random(700) < 0.015, seed] = 1e9
    seen, test = halves(GRID, X, costs)
    assert not fit(model_of("linear", 3, 24), seen).decide(test.feats)[:, seed].any()
