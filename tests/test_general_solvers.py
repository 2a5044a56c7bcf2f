"""Statuses, limits, files and cvxpy models, and each fast method against another one."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import torch
from scipy.optimize import Bounds, LinearConstraint, milp

from epo_nb import data, func, solvers
from epo_nb.metrics import regret
from epo_nb.solvers import LinearProgram, SolveError, from_cvxpy
from epo_nb.solvers.builtin.subtour_cuts import tour_by_cuts

both_backends = pytest.mark.parametrize("backend", ["highs", "gurobi"])


def hard_knapsack(**options):
    rng = np.random.default_rng(0)
    weights = rng.uniform(1, 100, (15, 120))
    model = LinearProgram(weights, weights.sum(1) / 2, None, None, (0, 1), 1, "max", **options)
    return model, weights.mean(axis=0) + rng.uniform(0, 5, (2, 120))


@both_backends
@pytest.mark.parametrize("seed", range(6))
def test_mixed_programs_match_scipy(backend, seed):
    rng = np.random.default_rng(seed)
    A, integer = rng.integers(-2, 9, (6, 40)), rng.random(40) < 0.8
    low, high = rng.integers(-2, 1, 40), rng.integers(1, 4, 40)
    solver = LinearProgram(
        A[1:], [9.5] * 5, A[:1], [3], np.column_stack([low, high]), integer, backend=backend
    )
    rows = LinearConstraint(A, [3] + [-np.inf] * 5, [3] + [9.5] * 5)
    costs = rng.normal(size=(4, 40))
    options = {"integrality": integer, "bounds": Bounds(low, high), "options": {"mip_rel_gap": 0}}
    expected = [milp(c, constraints=rows, **options).fun for c in costs]
    np.testing.assert_allclose(solver.solve(costs)[1], expected, atol=1e-5)


@both_backends
@pytest.mark.parametrize("integrality", [0, 1])
def test_unbounded_and_infeasible_raise(backend, integrality):
    solver = LinearProgram([[-1, -1]], [-1], integrality=integrality, backend=backend)
    with pytest.raises(SolveError, match="row 2 .*unbounded.*clip the predictions"):
        solver.solve([[1, 2], [2, 1], [1, -1]])
    assert solver.solve([3, 2])[1] == 2
    with pytest.raises(SolveError, match="row 0 .*infeasible"):
        LinearProgram([[1, 1]], [-1], integrality=integrality, backend=backend).solve([1, 1])


@both_backends
def test_no_integer_point_is_infeasible(backend):
    solver = LinearProgram(A_eq=[[2, 2]], b_eq=[3], bounds=(0, 9), integrality=1, backend=backend)
    with pytest.raises(SolveError, match="infeasible"):
        solver.solve([1, 2])


@both_backends
def test_a_time_limit_raises_and_an_allowed_gap_is_kept(backend):
    solver, values = hard_knapsack(time_limit=0.05, backend=backend)
    with pytest.raises(SolveError, match="row 0 .*time limit"):
        solver.solve(values)
    solver, values = hard_knapsack(gap=0.05, backend=backend)
    dataset = data.DecisionDataset(solver, np.zeros((2, 1)), values)
    assert ((dataset.gaps > 0) & (dataset.gaps <= 0.05)).all()
    assert regret(values + np.arange(120) / 100, dataset) < 0.06


def test_the_time_limit_is_for_each_solve():
    solver = LinearProgram(np.random.default_rng(0).random((20, 40)), np.ones(20), time_limit=0.2)
    assert (solver.solve(-np.random.default_rng(1).random((4000, 40)))[1] < 0).all()


def test_a_prediction_that_no_clipping_bounds_leaves_the_pool_alone():
    # Each unit of the second variable earns a known 0.5, which only its cost can outweigh.
    solver = LinearProgram([[-1, -1, 0], [0, -1, 1]], [-1, 0], c=[0, 0, -0.5], predicted=[0, 1])
    loss = func.CMAP(solver, pool=[[1, 0, 0]])
    with pytest.raises(SolveError, match="row 1 .*bound the variables"):
        loss(torch.tensor([[2.0, 1.0], [1.0, -1.0]]), [[1, 0, 0], [1, 0, 0]])
    assert len(loss.pool) == 1


@pytest.mark.parametrize("suffix", ["mps", "lp"])
def test_files_keep_names_sense_and_known_costs(tmp_path, suffix):
    import gurobipy

    model = gurobipy.Model()
    make, rent = model.addVars(2, vtype="I", name="make"), model.addVar(ub=5, name="rent")
    model.addConstr(3 * make[0] + 5 * make[1] - rent <= 10)
    model.setObjective(make[0] + make[1] - 2 * rent, gurobipy.GRB.MAXIMIZE)
    path = tmp_path / f"shop.{suffix}"
    model.update()
    if suffix == "lp":  # HiGHS reads brackets in an LP file as a quadratic term
        model.setAttr("VarName", make, {0: "make_0", 1: "make_1"})
    model.write(str(path))
    solver = LinearProgram.from_file(path, "make*")
    first, second = solver.cost_names
    prices = pd.DataFrame({"note": ["a"], second: [11], first: [4]})
    assert solver.solve(prices)[1] == 23 and solver.solve_named(prices)["rent"] == 5
    assert solver.solve(prices.iloc[0])[1] == 23
    assert data.DecisionDataset(solver, [[0]], prices).costs.tolist() == [[4, 11]]
    with pytest.raises(ValueError, match="'buy"):
        LinearProgram.from_file(path, ["buy*"])
    with pytest.raises(FileNotFoundError):
        LinearProgram.from_file(tmp_path / "absent.mps")


def test_cvxpy_known_terms_and_other_parameters():
    x, cost, budget = cp.Variable(4, name="x"), cp.Parameter(4), cp.Parameter(value=2.0)
    objective = cp.Maximize(budget * cost @ x - cp.sum_squares(x) + cp.sum(cp.log(x)) - 3)
    problem = cp.Problem(objective, [cp.sum(x) <= budget])
    solver, costs = from_cvxpy(problem, cost), np.random.default_rng(0).normal(size=(5, 4))
    for c, z, decided in zip(costs, solver.solve(costs)[1], solver.solve_named(costs)["x"]):
        cost.value = c
        assert np.isclose(z, problem.solve("CLARABEL", ignore_dpp=True), atol=1e-5)
        assert np.allclose(decided, x.value, atol=1e-3)
    assert regret(costs, data.DecisionDataset(solver, costs, costs), "sum") < 1e-9


def test_a_cost_on_a_convex_term_sets_the_domain():
    x, price = cp.Variable(2), cp.Parameter(2, nonneg=True)
    solver = from_cvxpy(cp.Problem(cp.Minimize(price @ cp.abs(x)), [cp.sum(x) == -3]), price)
    assert solver.solve([2, 5])[1] == 6
    with pytest.raises(ValueError, match="at least 0"):
        solver.solve([-2, 5])


def test_unsupported_cvxpy_models_say_what_is_supported():
    x, n, cost = cp.Variable(2), cp.Variable(2, integer=True), cp.Parameter(2)
    for objective, rules, message in [
        (cp.norm(x - cost), [], "nonlinear term"),
        (cost @ x, [cost @ x <= 1], "in a constraint"),
        (cp.sum(x), [x >= 0], "not in the objective"),
        (cp.square(cost) @ x, [x >= 0], "DPP"),
        (cost @ x - cp.sum_squares(x), [], "not convex"),
        (cost @ n + cp.sum_squares(n), [], "integer variables need a linear problem"),
    ]:
        with pytest.raises(ValueError, match=message):
            from_cvxpy(cp.Problem(cp.Minimize(objective), rules), cost)


@pytest.mark.parametrize("nodes", [3, 4, 12, 25])
def test_tours_agree_with_subtour_cuts(nodes):
    solver, rng = solvers.TSP(nodes), np.random.default_rng(nodes)
    cities = rng.random((6, nodes, 2))
    distances = np.linalg.norm(np.subtract(*cities[:, solver.edges.T].swapaxes(0, 1)), axis=2)
    costs = np.vstack([distances, (9 * distances).round(), rng.normal(size=distances.shape)])
    expected = [c @ tour_by_cuts(1000 * c, solver.edges, nodes) for c in costs]
    np.testing.assert_allclose(solver.solve(costs)[1], expected, atol=1e-8)


@pytest.mark.parametrize("dims, items", [(1, 60), (3, 40), (8, 30)])
def test_larger_knapsacks_agree_with_the_general_solver(dims, items):
    rng = np.random.default_rng(dims)
    weights = rng.uniform(1, 100, (dims, items))
    values = rng.normal(0, 20, (5, items)) + weights.mean(axis=0)
    general = LinearProgram(weights, [700] * dims, None, None, (0, 1), 1, "max")
    knapsack, expected = solvers.Knapsack(weights, 700), general.solve(values)[1]
    np.testing.assert_allclose(knapsack.solve(values)[1], expected)
    assert np.isclose(
        values[0] @ knapsack._by_highs(np.minimum(-values[0], 0), np.zeros(items)), expected[0]
    )


def test_portfolios_that_defeat_the_closed_form():
    singular = solvers.Portfolio([[1, 1, 0], [1, 1, 0], [0, 0, 1]], gamma=1.125)
    assert np.isclose(singular.solve([2, 1.5, 1])[1], 1.75, atol=1e-5)
    with pytest.raises(SolveError, match="infeasible"):
        solvers.Portfolio(np.eye(3), gamma=0.5).solve([1, 2, 3])


def test_icon_readers(shared):
    icon = shared / "data" / "icon"
    x, prices = data.read_icon_prices(icon / "prices2013.dat.gz")
    raw = pd.read_csv(icon / "prices2013.dat.gz", sep=r"\s+").SMPEP2.to_numpy().reshape(792, 48)
    assert np.array_equal(prices, np.delete(raw, [145, 361, 516], axis=0))
    assert x.shape == (789, 48, 8) and x[..., -1].min() > 0
    weights, features, _ = data.read_icon_knapsack(icon / "Data.npz")
    assert weights.sum() == 240 and features.shape == x.shape

    tasks, capacities = data.read_icon_scheduling(icon / "load1_day01.txt")
    (energy, bill), (_, other) = (
        solvers.energy_scheduling(tasks, capacities, backend=b).solve(prices[:20])
        for b in ("highs", "gurobi")
    )
    np.testing.assert_allclose(energy.sum(axis=1), tasks.power @ tasks.duration / 2)
    np.testing.assert_allclose(bill, other, rtol=1e-9)


@pytest.mark.parametrize("backend", ["scs", "clarabel"])
@pytest.mark.parametrize("size", [1e-3, 1, 1e3, 1e6])
@pytest.mark.parametrize("sign", [1, -1])
def test_quadratic_costs_at_any_scale(backend, size, sign):
    x, cost = cp.Variable(3), cp.Parameter(3)
    objective = (cp.Minimize if sign > 0 else cp.Maximize)(cost @ x + sign * cp.sum_squares(x))
    solver = from_cvxpy(cp.Problem(objective, [x >= 0]), cost, backend=backend)
    w, z = solver.solve(sign * size * np.array([1, 2, -3]))
    assert np.allclose(w[:3] / size, [0, 0, 1.5], atol=1e-2) and np.isclose(
        z / size**2, -2.25 * sign, 1e-2
    )


def test_a_declared_sign_is_kept_where_it_bounds_the_problem():
    x, cost = cp.Variable(2, nonneg=True), cp.Parameter(2, nonneg=True)
    for rule, needed in ((cp.sum(x) >= 1, True), (cp.sum(x) == 1, False)):
        assert from_cvxpy(cp.Problem(cp.Minimize(cost @ x), [rule]), cost).nonnegative == needed
    squares = from_cvxpy(cp.Problem(cp.Minimize(cost @ cp.square(x)), [cp.sum(x) == 3]), cost)
    assert np.isclose(squares.solve([1, 2])[1], 6)


@pytest.mark.parametrize("term", [cp.square, cp.abs])
def test_a_convex_term_is_tight_at_a_cost_of_zero(term):
    x, cost = cp.Variable(2), cp.Parameter(2, nonneg=True)
    solver = from_cvxpy(cp.Problem(cp.Minimize(cost @ term(x)), [cp.sum(x) == 1]), cost)
    np.testing.assert_allclose(solver.solve([0, 2])[0], [1, 0], atol=0.01)


def test_progress_at_a_wider_gap_is_solved_again(tmp_path):
    rng = np.random.default_rng(0)
    A, values = rng.uniform(1, 9, (3, 20)), rng.uniform(1, 9, (12, 20))
    for gap in (0.5, 0):
        solver = LinearProgram(A, [30] * 3, None, None, (0, 1), 1, "max", gap=gap)
        dataset = data.DecisionDataset(solver, values, values, progress=tmp_path)
        assert dataset.gaps.any() == bool(gap)
    np.testing.assert_allclose(dataset.optima, solvers.Knapsack(A, 30).solve(values)[1])
