"""Programs that are unbounded for some costs: losses train on them, and `solve` still raises."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import cvxpy as cp
import loky
import numpy as np
import pytest
import torch
from losses import LOSSES, build, call, evaluate
from problems import PROBLEMS

from epo_nb import solvers
from epo_nb.data import DecisionDataset
from epo_nb.metrics import regret
from epo_nb.solvers import LinearProgram, SolveError
from epo_nb.solvers.domain import cost_limits, solve_within_domain

A = np.array([[1.0, 2, 0, 1], [2, 0, 1, 1]])
RNG = np.random.default_rng(0)
X = RNG.normal(size=(48, 2))
PRICES = np.exp(X @ RNG.normal(0, 0.4, (2, 4)))
NO_LIMITS = [[-np.inf] * 4, [np.inf] * 4]


def from_file():
    lines = ["Minimize", "a + b + c + d", "Subject To", "a + 2 b + d >= 1", "2 a + c + d >= 1"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cover.lp")
        path.write_text("\n".join([*lines, "End"]))
        return LinearProgram.from_file(path)


def in_cvxpy(known=lambda x: 0, rules=lambda x: [], sense=cp.Minimize, **options):
    x, cost = cp.Variable(4, nonneg=True), cp.Parameter(4)
    problem = cp.Problem(sense(cost @ x + known(x)), [A @ x >= 1, *rules(x)])
    return solvers.from_cvxpy(problem, cost, **options)


COVERS = {
    "lp": lambda: LinearProgram(-A, [-1, -1]),
    "lp max": lambda: LinearProgram(-A, [-1, -1], sense="max"),
    "milp": lambda: LinearProgram(-A, [-1, -1], integrality=1),
    "gurobi milp": lambda: LinearProgram(-A, [-1, -1], integrality=1, backend="gurobi"),
    "known": lambda: LinearProgram(
        np.column_stack([-A, [-1, -1]]), [-1, -1], c=[0, 0, 0, 0, 1], predicted=range(4)
    ),
    "file": from_file,
    "cvxpy": in_cvxpy,
    "cvxpy max known": lambda: in_cvxpy(lambda x: -0.1 * cp.sum(x), sense=cp.Maximize),
    "scs": lambda: in_cvxpy(lambda x: 0.1 * cp.norm(x)),
    "clarabel": lambda: in_cvxpy(rules=lambda x: [cp.norm(x[:2]) <= cp.sum(x)], backend="clarabel"),
}


@cache
def cover(name):
    solver = COVERS[name]()
    return DecisionDataset(solver, X, solver.sign * PRICES)


class Counting(solvers.Solver):
    """Unbounded where a row's first cost is negative. Like many, it does not say which row."""

    def __init__(self, status="unbounded"):
        super().__init__(2)
        self.status, self.rows = status, 0

    def minimize(self, queries):
        self.rows += len(queries)
        if (queries[:, 0] < 0).any():
            raise SolveError(self.status)
        return queries


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("kind", COVERS)
def test_every_loss_takes_predictions_of_the_wrong_sign(kind, name):
    dataset = cover(kind)
    options = {"n_samples": 2} if name.split()[0] in ("PFY", "DPO", "IMLE") else {}
    loss = build(name, dataset, **options)
    value, gradient = evaluate(name, loss, dataset, rows=slice(10, 13))
    assert value.isfinite().all() and gradient.isfinite().all() and loss.solver_calls
    members = loss.pool.solutions[:, :4].numpy()
    assert members.min() > -1e-5 and members.max() < 1e3
    assert kind == "known" or (members @ A.T > 1 - 1e-5).all()


@pytest.mark.parametrize("name", ["SPOPlus", "CMAP true cost", "PFY"])
def test_training_from_a_start_of_either_sign_improves_the_decisions(name):
    dataset = cover("lp")
    torch.manual_seed(0)
    model = torch.nn.Linear(2, 4)
    loss = build(name, dataset, **({"n_samples": 1, "sigma": 0.3} if name == "PFY" else {}))
    limits = cost_limits(dataset.solver, PRICES)

    def score():
        return regret(model(dataset.feats).detach().numpy().clip(*limits), dataset)

    before, optimizer = score(), torch.optim.Adam(model.parameters(), 0.1)
    for _ in range(25):
        optimizer.zero_grad()
        call(name, loss, model(dataset.feats), *dataset[:][1:]).backward()
        optimizer.step()
    assert score() < before / 2


@pytest.mark.parametrize("kind", COVERS)
def test_solve_and_regret_still_raise(kind):
    dataset = cover(kind)
    predicted = dataset.exact_costs.copy()
    predicted[5, 2] = -dataset.solver.sign
    for attempt in (dataset.solver.solve, lambda costs: regret(costs, dataset)):
        with pytest.raises(SolveError, match="row 5 .*unbounded"):
            attempt(predicted)


@pytest.mark.parametrize("workers", ["one", "two", "threads", "processes"])
def test_only_unbounded_rows_are_changed(workers):
    solver = LinearProgram([[-1, -1]], [-1], bounds=[(0, None), (0, 5)])
    queries = np.tile([[2.0, -1], [-1, 2], [3, 2]], (10, 1))
    pool = loky.ProcessPoolExecutor(1) if workers == "processes" else ThreadPoolExecutor(2)
    with pool:
        processes = {"one": 1, "two": 2}.get(workers, pool)
        solutions, changed = solve_within_domain(solver, queries, processes)
        assert changed is True and solutions.tolist() == 10 * [[0, 5], [1, 0], [0, 1]]
        assert solve_within_domain(solver, queries[[0, 2]], processes)[1] is False


@pytest.mark.parametrize("sense", ["min", "max"])
def test_the_later_retreats(sense):
    upper_bounds = LinearProgram(bounds=[(None, 1), (None, 2)], sense=sense)
    assert solve_within_domain(upper_bounds, np.array([[1.0, -1]]))[0][0, 1] == 2
    free = LinearProgram(A_eq=[[1, 1]], b_eq=[3], bounds=(None, None), sense=sense)
    solutions, changed = solve_within_domain(free, np.array([[1.0, -1]]))
    assert changed and solutions.sum() == 3


def test_a_declared_domain_is_clipped_without_a_failed_solve():
    solver = Counting()
    solver.nonnegative = True
    solutions, changed = solve_within_domain(solver, np.array([[-1.0, 2]]))
    assert changed and solutions.tolist() == [[0, 2]] and solver.rows == 1


@pytest.mark.parametrize("status", ["unbounded", "infeasible or unbounded"])
def test_the_work_is_linear_in_the_rows(status):
    solver, queries = Counting(status), np.random.default_rng(0).normal(size=(500, 2))
    assert not solve_within_domain(solver, abs(queries))[1] and solver.rows == 500
    solutions, _ = solve_within_domain(solver, queries)
    assert np.array_equal(solutions, np.where(queries[:, :1] < 0, queries.clip(min=0), queries))
    assert solver.rows <= 500 + 3 * 500


def test_other_failures_name_their_own_row():
    def choose(costs):
        if costs[1] == 7:
            raise SolveError("time limit reached")
        if costs[0] < 0:
            raise SolveError("unbounded")
        return costs

    queries = np.tile([-1.0, 1], (40, 1))
    queries[33, 1] = 7
    with pytest.raises(SolveError, match="row 33 .*time limit"):
        solve_within_domain(solvers.from_function(choose, 2), queries)

    # The known term is unbounded unless the predicted cost outweighs it.
    hopeless = LinearProgram(A_eq=[[1, -1]], b_eq=[0], c=[0, -1], predicted=[0])
    queries = np.tile([2.0, 1], (40, 1))
    queries[33, 0] = -1
    with pytest.raises(SolveError, match="row 33 .*unbounded"):
        solve_within_domain(hopeless, queries)


@pytest.mark.parametrize("kind", COVERS)
def test_limits_keep_any_prediction_bounded(kind):
    solver, costs = cover(kind).solver, cover(kind).costs.numpy()
    floors, ceilings = cost_limits(solver, costs)
    assert floors.dtype == ceilings.dtype == np.float64
    near, far = (floors, ceilings) if solver.sense == "min" else (-ceilings, -floors)
    assert np.allclose(near, PRICES.min(axis=0) / 2) and (far == np.inf).all()
    solver.solve(np.random.default_rng(0).normal(0, 9, (5, 4)).clip(floors, ceilings))


@pytest.mark.parametrize("name", PROBLEMS)
def test_bounded_problems_get_no_limits(name):
    solver, _ = PROBLEMS[name]()
    for sign in (1, -1):
        assert np.isinf(cost_limits(solver, np.full((2, solver.num_cost), sign))).all()


@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
@pytest.mark.parametrize(
    "known", [cp.sum_squares, lambda x: cp.sum(cp.exp(x)), lambda x: cp.sum(cp.power(x, 1.5))]
)
def test_a_known_term_that_outgrows_the_costs_needs_no_limits(known, scale):
    solver = in_cvxpy(lambda x: scale * known(x))
    assert np.array_equal(cost_limits(solver, scale * PRICES), NO_LIMITS)


def test_which_costs_get_limits():
    with_fee = in_cvxpy(lambda x: 20 * cp.sum(x))
    assert np.isfinite(cost_limits(with_fee, PRICES)[0]).all()

    costs = PRICES.copy()
    costs[0, 1] = 0
    for solver in (in_cvxpy(rules=lambda x: [x[0] <= 3], backend=b) for b in ("highs", "scs")):
        assert np.isfinite(cost_limits(solver, costs)[0]).tolist() == [False, False, True, True]

    assert np.array_equal(cost_limits(with_fee, np.full((3, 4), np.nan)), NO_LIMITS)
    never_called = solvers.from_function(lambda costs: 1 / 0, 4)
    assert np.array_equal(cost_limits(never_called, PRICES), NO_LIMITS)
