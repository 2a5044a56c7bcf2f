"""Stored work is written safely, and is refused for another network, problem or order of costs."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from torch import nn

from epo_nb import preferences, solvers, train
from epo_nb.core.files import read_file, write_file
from epo_nb.data import DecisionDataset
from epo_nb.solvers import Assignment, Knapsack, LinearProgram, ShortestPath, TopK, from_function

RNG = np.random.default_rng(0)
X, COSTS, WEIGHTS = RNG.normal(size=(40, 3)), RNG.uniform(1, 2, (40, 12)), RNG.uniform(1, 5, 12)
GRID = ShortestPath.grid(3, 3)


def as_function(solver):
    return from_function(lambda c: solver.solve(c)[0], solver.num_cost, solver.sense)


def packing(weights, room):
    return LinearProgram(weights, [room], bounds=(0, 1), sense="max")


def two_parameters(swapped=False, room=9):
    x, first, second = cp.Variable(12, bounds=[0, 1]), cp.Parameter(6), cp.Parameter(6)
    problem = cp.Problem(cp.Maximize(first @ x[:6] + second @ x[6:]), [WEIGHTS @ x <= room])
    return solvers.from_cvxpy(problem, [second, first] if swapped else [first, second])


def named(names):
    return packing(pd.DataFrame([np.ones(12)], columns=list(names)), 3)


class Net(nn.Module):
    def __init__(self, activation=torch.relu, skip=False, width=12):
        super().__init__()
        self.first, self.last = nn.Linear(3, width), nn.Linear(width, 12)
        self.steps = activation, skip

    def forward(self, x):
        hidden = self.steps[0](self.first(x))
        return self.last(hidden) + (hidden if self.steps[1] else 0)


@pytest.mark.parametrize("other", [Net(torch.tanh), Net(skip=True), Net(width=5), nn.Linear(3, 12)])
def test_another_network_is_refused(other, tmp_path):
    dataset = DecisionDataset(GRID, X, COSTS)
    trained = train.fit(Net(), dataset, epochs=2, checkpoint=tmp_path / "run")
    trained.save(tmp_path / "model")
    with pytest.raises(ValueError, match="another network"):
        train.Trained.load(tmp_path / "model", other, GRID)
    with pytest.raises(ValueError, match="another network|other data, settings or model"):
        train.fit(other, dataset, epochs=2, checkpoint=tmp_path / "run")
    respelled = Net(lambda hidden: hidden.clamp(min=0)).double()
    loaded = train.Trained.load(tmp_path / "model", respelled, GRID)
    np.testing.assert_allclose(loaded.predict(X), trained.predict(X), rtol=1e-5)


def test_a_network_that_answers_at_random_still_loads(tmp_path):
    noisy = Net(lambda hidden: nn.functional.dropout(hidden, 0.5))
    trained = train.fit(noisy, DecisionDataset(GRID, X, COSTS), epochs=1)
    trained.save(tmp_path / "model")
    loaded = train.Trained.load(tmp_path / "model", noisy, GRID)
    assert torch.equal(loaded.predictor.model.last.weight, trained.predictor.model.last.weight)


@pytest.mark.parametrize(
    "solver, same_costs, other_costs",
    [
        (GRID, ShortestPath(GRID.arcs, 1, 7), ShortestPath(GRID.arcs[::-1], 0, 8)),
        (GRID, as_function(GRID), ShortestPath([(k, k + 1) for k in range(12)], 0, 12)),
        (Knapsack(WEIGHTS, 9), Knapsack(WEIGHTS + 1, 20), Knapsack(WEIGHTS[::-1], 20)),
        (packing(WEIGHTS, 9), packing(WEIGHTS, 20), packing(np.roll(WEIGHTS, 1), 9)),
        (Assignment(3, 4), TopK(12, 3, "min"), Assignment(4, 3)),
        (two_parameters(), two_parameters(room=20), two_parameters(swapped=True)),
        (named("abcdefghijkl"), Knapsack(WEIGHTS, 9), named("abcdefghijkm")),
    ],
)
def test_a_model_loads_for_other_constraints_but_not_other_costs(
    solver, same_costs, other_costs, tmp_path
):
    trained = train.fit(nn.Linear(3, 12), DecisionDataset(solver, X, COSTS), "mse")
    trained.save(tmp_path / "model")
    loaded = train.Trained.load(tmp_path / "model", nn.Linear(3, 12), same_costs)
    assert np.array_equal(loaded.decide(X), same_costs.solve(trained.predict(X))[0])
    with pytest.raises(ValueError, match="another order|other costs"):
        train.Trained.load(tmp_path / "model", nn.Linear(3, 12), other_costs)


@pytest.mark.parametrize("work", ["labels", "decisions", "progress", "checkpoint", "interview"])
@pytest.mark.parametrize(
    "build",
    [
        lambda room: Knapsack(WEIGHTS, room),
        lambda room: as_function(Knapsack(WEIGHTS, room)),
        lambda room: packing(WEIGHTS, room),
        lambda room: two_parameters(room=room),
    ],
)
def test_work_for_another_problem_is_refused(work, build, tmp_path):
    path, seen = tmp_path / "work", Knapsack(WEIGHTS, 9).solve(COSTS)[0]

    def take_up(solver):
        if work == "progress":
            return DecisionDataset(solver, X, COSTS, progress=path)
        if work == "checkpoint":
            dataset = DecisionDataset(solver, X, solutions=seen)
            return train.fit(nn.Linear(3, 12), dataset, epochs=1, checkpoint=path)
        kind = preferences.Interview if work == "interview" else DecisionDataset
        return kind.load(path, solver)

    if work == "interview":
        preferences.Interview(build(9), pool=seen).save(path)
    elif work in ("labels", "decisions"):
        given = {"costs": COSTS} if work == "labels" else {"solutions": seen}
        DecisionDataset(build(9), X, **given).save(path)
    take_up(build(9))
    take_up(build(9))
    with pytest.raises(ValueError, match="another problem"):
        take_up(build(14))


def test_labels_are_refused_when_a_rarely_used_item_is_withdrawn_beside_a_ban(tmp_path):
    values = np.tile([3.0, 2, 1, -1e12], (500, 1))
    values[123, 2] = 3.5
    DecisionDataset(as_function(TopK(4, 1)), values, values).save(tmp_path / "labels")
    withdrawn = from_function(lambda c: np.eye(4)[c[:2].argmax()], 4, "max")
    with pytest.raises(ValueError, match="another problem"):
        DecisionDataset.load(tmp_path / "labels", withdrawn)


def test_a_fingerprint_ignores_the_index_type(monkeypatch):
    usual, nonzero = packing(WEIGHTS, 9).fingerprint, sparse.csr_array.nonzero
    for kind in (np.int32, np.int64):
        cast = lambda matrix, kind=kind: tuple(k.astype(kind) for k in nonzero(matrix))  # noqa: E731
        monkeypatch.setattr(sparse.csr_array, "nonzero", cast)
        assert packing(WEIGHTS, 9).fingerprint == usual


def test_labels_survive_a_cvxpy_that_canonicalises_in_another_way(tmp_path):
    DecisionDataset(two_parameters(), X, COSTS).save(tmp_path / "labels")
    same, other = two_parameters(), two_parameters(room=14)
    for solver in (same, other):
        solver.fingerprint, solver.fingerprint_basis = "another", "cvxpy 99"
    assert len(DecisionDataset.load(tmp_path / "labels", same)) == len(X)
    with pytest.raises(ValueError, match="another problem"):
        DecisionDataset.load(tmp_path / "labels", other)


def test_row_labels_beyond_the_limit_of_a_header(tmp_path):
    costs = pd.DataFrame(np.ones((1100, 2)), index=[f"{k:0100000}" for k in range(1100)])
    DecisionDataset(TopK(2, 1), np.ones(1100), costs).save(tmp_path / "labels")
    assert DecisionDataset.load(tmp_path / "labels", TopK(2, 1)).index.equals(costs.index)


def test_killed_writes_do_not_pile_up(tmp_path):
    program = (
        "import os, sys, numpy; from epo_nb.core.files import write_file;"
        "os.fsync = lambda _: os._exit(9); write_file(sys.argv[1], 'x', {'a': numpy.ones(9)}, 1)"
    )
    write_file(tmp_path / "file", "x", {}, "before")
    for _ in range(3):
        assert subprocess.run([sys.executable, "-c", program, tmp_path / "file"]).returncode == 9
    assert read_file(tmp_path / "file", "x")[1] == "before"
    assert sum(path.is_file() for path in tmp_path.rglob("*")) == 2
    write_file(tmp_path / "file", "x", {}, "after")
    assert os.listdir(tmp_path) == ["file"]


def test_writers_of_one_file_all_finish_and_leave_it_whole(tmp_path):
    def write(number):
        write_file(tmp_path / "file", "x", {"a": np.full(10**5, number)}, number)

    with ThreadPoolExecutor(4) as writers:
        list(writers.map(write, range(60)))
    arrays, number = read_file(tmp_path / "file", "x")
    assert (arrays["a"] == number).all()


def test_permissions_follow_the_umask_and_then_the_file(tmp_path):
    before, path = os.umask(0o027), tmp_path / "file"
    try:
        write_file(path, "x", {}, None)
        assert path.stat().st_mode & 0o777 == 0o640
        path.chmod(0o600)
        write_file(path, "x", {}, None)
        assert path.stat().st_mode & 0o777 == 0o600
    finally:
        os.umask(before)
