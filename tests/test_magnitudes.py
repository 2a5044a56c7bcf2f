"""Big-M rows, odd units and forbidding prices, each against the same model in ordinary numbers."""

import itertools
import os

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog

from epo_nb import solvers
from epo_nb.solvers import LinearProgram, SolveError, from_cvxpy

SEEDS = range(int(os.environ.get("EPO_NB_SEEDS", 2)))
seeded = pytest.mark.parametrize("seed", SEEDS)
linear_backends = pytest.mark.parametrize("backend", ["highs", "gurobi"])
conic_backends = pytest.mark.parametrize("backend", ["scs", "clarabel"])
big_ms = pytest.mark.parametrize("big", [1e5, 1e7, 1e9, 1e12])


def subsets(count):
    return np.array(list(itertools.product((0, 1), repeat=count)))


@seeded
@big_ms
@linear_backends
@pytest.mark.parametrize("exactly", [True, False])
def test_facility_location(seed, big, backend, exactly):
    rng = np.random.default_rng(seed)
    demand, fees = rng.uniform(1, 9, 6) * 10.0 ** rng.integers(-2, 3), rng.uniform(2, 20, 5)
    ship, is_open = cp.Variable((5, 6), nonneg=True), cp.Variable(5, boolean=True)
    rates, served = cp.Parameter((5, 6)), cp.sum(ship, axis=0)
    rules = [served == demand if exactly else served >= demand]
    rules.append(cp.sum(ship, axis=1) <= big * is_open)
    bill = cp.sum(cp.multiply(rates, ship)) + fees @ is_open
    solver = from_cvxpy(cp.Problem(cp.Minimize(bill), rules), rates, backend=backend)
    for c in rng.uniform(1, 5, (3, 5, 6)):
        best = min(fees @ y + c[y == 1].min(axis=0) @ demand for y in subsets(5)[1:])
        assert solver.solve(c)[1] == pytest.approx(best, rel=1e-8)


@seeded
@big_ms
@linear_backends
@pytest.mark.parametrize("whole_times", [False, True])
def test_jobs_on_one_machine(seed, big, backend, whole_times):
    rng = np.random.default_rng(seed)
    lengths, start = rng.integers(1, 9, 4), cp.Variable(4, integer=whole_times)
    weights, rules = cp.Parameter(4), [start >= 0]
    for i, j in itertools.combinations(range(4), 2):
        first = cp.Variable(boolean=True)
        rules.append(start[i] + lengths[i] <= start[j] + big * (1 - first))
        rules.append(start[j] + lengths[j] <= start[i] + big * first)
    solver = from_cvxpy(cp.Problem(cp.Minimize(weights @ start), rules), weights, backend=backend)
    for c in rng.uniform(1, 5, (2, 4)):
        order = np.argsort(lengths / c)  # Smith's rule
        best = c[order] @ (lengths[order].cumsum() - lengths[order])
        assert solver.solve(c)[1] == pytest.approx(best, rel=1e-8)


@seeded
@big_ms
@pytest.mark.parametrize("holding", [0, 0.3])
def test_lot_sizing(seed, big, holding):
    rng = np.random.default_rng(seed)
    demand, setups = rng.uniform(1, 90, 7), rng.uniform(20, 200, 7)
    make, runs, price = cp.Variable(7, nonneg=True), cp.Variable(7, boolean=True), cp.Parameter(7)
    stock = cp.cumsum(make) - demand.cumsum()
    bill = price @ make + setups @ runs + holding * cp.sum(stock)
    solver = from_cvxpy(cp.Problem(cp.Minimize(bill), [stock >= 0, make <= big * runs]), price)
    waits = np.arange(7) - np.arange(7)[:, None]
    for c in rng.uniform(1, 3, (3, 7)) * (rng.random((3, 7)) < 0.8):
        rates = np.where(waits >= 0, c[:, None] + holding * waits, np.inf)
        best = min(setups @ y + rates[y == 1].min(axis=0) @ demand for y in subsets(7)[1:])
        assert solver.solve(c)[1] == pytest.approx(best, rel=1e-8)


@big_ms
def test_a_big_m_against_a_constant(big):
    opened = LinearProgram([[-big]], [-1], bounds=(0, 1), integrality=1)
    closed = LinearProgram([[big]], [big - 1], bounds=(0, 1), integrality=1)
    assert opened.solve([1])[0] == 1 and closed.solve([-1])[0] == 0


def random_program(rng, integer):
    A = rng.normal(size=(8, 14)) * (rng.random((8, 14)) < 0.5)
    inside = np.where(integer, rng.integers(0, 3, 14), rng.uniform(0, 2, 14))
    b = A @ inside + np.append(rng.random(6), [0, 0])
    return A, b


@seeded
@linear_backends
@pytest.mark.parametrize("share_of_integers", [0, 0.5, 1])
@pytest.mark.parametrize("change", ["rows", "all values", "columns", "no limit"])
def test_units_change_nothing(seed, backend, share_of_integers, change):
    rng = np.random.default_rng(seed)
    integer = rng.random(14) < share_of_integers
    (A, b), costs = random_program(rng, integer), rng.normal(size=(4, 14))
    ordinary = {"bounds": (0, 3), "integrality": integer, "options": {"mip_rel_gap": 0}}
    expected = [linprog(c, A[:6], b[:6], A[6:], b[6:], **ordinary).fun for c in costs]

    rows, units = np.ones(8), np.ones(14)
    if change == "rows":
        rows = 10.0 ** rng.integers(-14, 15, 8)
    elif change == "all values":
        units[~integer] = 10.0 ** rng.choice([-11, -7, 7, 11])
    elif change == "columns":
        units[~integer] = 10.0 ** rng.integers(-6, 7, (~integer).sum())
    A, b = rows[:, None] * A / units, rows * b
    A_ub, b_ub = A[:6], b[:6]
    if change == "no limit":
        A_ub, b_ub = np.vstack([A_ub, rng.random((30, 14))]), np.append(b_ub, np.full(30, 1e12))
    bounds = np.outer(units, [0, 3])
    solver = LinearProgram(A_ub, b_ub, A[6:], b[6:], bounds, integer, backend=backend)
    w, z = solver.solve(costs / units)
    np.testing.assert_allclose(z, expected, atol=1e-5)
    assert (w @ A_ub.T - b_ub <= 1e-7 * (w @ abs(A_ub).T)).all()


@seeded
@linear_backends
@pytest.mark.parametrize("size", [1e-9, 1e6, 1e9, 1e13])
@pytest.mark.parametrize("spread", [0, 7])
def test_balanced_transport_at_any_size(seed, backend, size, spread):
    rng = np.random.default_rng(seed)
    rows = np.vstack([np.kron(np.eye(9), np.ones(11)), np.kron(np.ones(9), np.eye(11))])
    supply, share = (rng.uniform(1, 2, n) / 10 ** rng.uniform(0, spread, n) for n in (9, 11))
    totals, costs = np.append(supply, share / share.sum() * supply.sum()), rng.random((3, 99))
    plans, z = LinearProgram(A_eq=rows, b_eq=size * totals, backend=backend).solve(costs)
    np.testing.assert_allclose(plans @ rows.T / totals, size, rtol=1e-6)
    expected = [linprog(c, A_eq=rows, b_eq=1e4 * totals).fun / 1e4 for c in costs]
    np.testing.assert_allclose(z / size, expected, rtol=1e-7)

    totals[totals.argmax()] *= 1 + 1e-5
    with pytest.raises(SolveError, match="infeasible"):
        LinearProgram(A_eq=rows, b_eq=size * totals, backend=backend).solve(costs)


@seeded
@pytest.mark.parametrize("penalty", [1e6, 1e9, 1e12])
@pytest.mark.parametrize("spelling", ["slack", "abs", "complement", "quadratic", "square"])
def test_a_penalty_acts_as_its_constraint(seed, penalty, spelling):
    rng = np.random.default_rng(seed)
    x, cost, a = cp.Variable(8, bounds=[0, 1]), cp.Parameter(8), rng.uniform(1, 2, 8)
    term, rule, tolerance = {
        "slack": (cp.pos(a @ x - 4), a @ x <= 4, 1e-9),
        "abs": (cp.abs(a @ x - 4), a @ x == 4, 1e-9),
        "complement": (1 - x[0], x[0] == 1, 1e-3 * penalty / 1e12),  # 1e12 − c is rounded
        "quadratic": (cp.pos(a @ x - 4), a @ x <= 4, 1e-5),
        "square": (cp.square(a @ x - 4), a @ x == 4, 1e-4),
    }[spelling]
    bill = cost @ x + (cp.sum_squares(x) if spelling == "quadratic" else 0)
    solver = from_cvxpy(cp.Problem(cp.Minimize(bill + penalty * term)), cost)
    for cost.value in rng.normal(-1, 1, (4, 8)):
        expected = cp.Problem(cp.Minimize(bill), [rule]).solve("CLARABEL")
        assert solver.solve(cost.value)[1] == pytest.approx(expected, abs=tolerance + 1e-6)


def test_a_penalty_that_must_be_paid_is_paid():
    solver = LinearProgram([[-1, -1, 0], [0, 1, 1]], [-1.001, 1])
    w, z = solver.solve([1e12, 1, -1])
    assert w == pytest.approx([0.001, 1, 0]) and z == pytest.approx(1e9 + 1)


def test_a_penalty_hides_no_ray():
    with pytest.raises(SolveError, match="unbounded"):
        LinearProgram([[1, -1]], [1]).solve([1e18, -1])


CONES = {
    "norm": lambda x, k: k * cp.norm(x) <= k,
    "norm inside": lambda x, k: cp.norm(k * x) <= k,
    "squares": lambda x, k: k * cp.sum_squares(x) <= k,
    "variance": lambda x, k: cp.quad_form(x, k * (np.eye(5) + 0.1)) <= k,
    "logarithm": lambda x, k: cp.sum(cp.log(k * (2 - x))) >= 5 * np.log(k),
    "semidefinite": lambda x, k: k * (cp.diag(1 - x) - 0.05 * cp.sum(x)) >> 0,
}


@seeded
@conic_backends
@pytest.mark.parametrize("cone", CONES)
@pytest.mark.parametrize("size", [1e-9, 1e-4, 1e6, 1e10])
@pytest.mark.parametrize("change", ["rows", "all values", "no limit"])
def test_units_change_nothing_in_cones(seed, backend, cone, size, change):
    def model(k, unit, limit):
        x, cost = cp.Variable(5, nonneg=True), cp.Parameter(5)
        rules = [CONES[cone](x / unit, k), k * cp.sum(x) >= k * unit, x <= limit * unit]
        return cp.Problem(cp.Minimize(cost @ x), rules), cost

    k, unit = (size if change == name else 1 for name in ("rows", "all values"))
    limit = max(size, 1 / size) if change == "no limit" else 3
    solver, (plain, cost) = from_cvxpy(*model(k, unit, limit), backend=backend), model(1, 1, 3)
    for cost.value in np.random.default_rng(seed).normal(-0.5, 1, (3, 5)):
        z = solver.solve(cost.value)[1] / unit
        assert z == pytest.approx(plain.solve("CLARABEL"), abs=1e-5)  # the terms are about 1


@conic_backends
@pytest.mark.parametrize("size", [1e-9, 1e-4, 1e4, 1e9])
def test_a_quadratic_optimum_of_any_size(backend, size):
    x, cost = cp.Variable(4, nonneg=True), cp.Parameter(4)
    problem = cp.Problem(cp.Minimize(cost @ x + cp.sum_squares(x)))
    solver = from_cvxpy(problem, cost, backend=backend)
    assert solver.solve(size * np.array([1, -2, 3, -4]))[1] / size**2 == pytest.approx(-5, rel=1e-5)
    assert solver.solve(size * np.ones(4))[1] == 0


@pytest.mark.parametrize("term", [cp.square, cp.abs])
def test_a_ban_beside_convex_costs(term):
    x, price = cp.Variable(3), cp.Parameter(3, nonneg=True)
    solver = from_cvxpy(cp.Problem(cp.Minimize(price @ term(x)), [cp.sum(x) == 3]), price)
    assert solver.solve([1e12, 2, 1])[1] == pytest.approx(3 if term is cp.abs else 6, rel=1e-4)


@seeded
@pytest.mark.parametrize("nodes", [12, 30])
def test_tours_with_most_edges_forbidden(seed, nodes):
    rng, solver = np.random.default_rng(seed), solvers.TSP(nodes)
    costs = rng.uniform(1, 2, (4, solver.num_cost))
    some_tour = solver.solve(rng.random(costs.shape))[0]
    banned = (rng.random(costs.shape) < 0.7) & (some_tour == 0)
    expected = solver.solve(np.where(banned, 100, costs))[1]
    np.testing.assert_allclose(solver.solve(np.where(banned, 1e12, costs))[1], expected, rtol=1e-9)


@seeded
@pytest.mark.parametrize("dims", [1, 2])
@pytest.mark.parametrize("digits", [1, 12])
def test_knapsacks_in_any_units_with_an_item_that_cannot_fit(seed, dims, digits):
    rng = np.random.default_rng(seed)
    weights, values = rng.uniform(1, 9, (dims, 12)).round(digits), rng.uniform(1, 2, (5, 12))
    weights[0, 0], values[:, 0] = 1e18, 1e18
    feasible = subsets(12)[(subsets(12) @ weights.T <= 20 + 1e-9).all(axis=1)]
    for units in 10.0 ** rng.integers(-12, 13, (4, dims)):
        z = solvers.Knapsack(units[:, None] * weights, units * 20).solve(values)[1]
        np.testing.assert_allclose(z, (values @ feasible.T).max(axis=1))


@pytest.mark.parametrize("kind", ["knapsack", "program"])
def test_float32_constraints_mean_their_decimals(kind):
    for tenths in np.random.default_rng(0).integers(1, 999, (30, 3)):
        weights, capacity = np.float32(tenths / 10), np.float32(tenths.sum() / 10)
        if kind == "knapsack":
            solver = solvers.Knapsack(weights, capacity)
        else:
            solver = LinearProgram(weights, [capacity], None, None, (0, 1), 1, "max")
        assert solver.solve([1, 1, 1])[1] == 3


@seeded
@linear_backends
@pytest.mark.parametrize("oddity", ["specks", "loose rows", "tiny floor", "millions", "two sizes"])
def test_a_bounded_packing_is_never_called_unbounded(seed, backend, oddity):
    rng = np.random.default_rng(seed + 3)
    A, b = rng.integers(0, 5, (4, 6)) + np.eye(4)[:, :1], rng.integers(10, 30, 4) + 0.37
    costs, integer, bounds = -rng.uniform(1, 3, 6), rng.random(6) < 0.4, (0, None)
    if oddity == "millions":
        b = 1e7 * b
    elif oddity == "two sizes":
        A, b = np.kron(np.eye(2), A), np.append(b, 1e6 * b)
        costs, integer = np.tile(costs, 2), np.zeros(12, bool)
    expected = linprog(costs, A, b, integrality=integer, options={"mip_rel_gap": 0}).fun
    if oddity == "specks":
        A = np.where(A == 0, 10.0 ** -rng.integers(7, 18), A)
    elif oddity == "loose rows":
        A, b = np.vstack([A, np.eye(6)]), np.append(b, np.full(6, 1e12))
    elif oddity == "tiny floor":
        bounds = [(0 if whole else 1e-10, None) for whole in integer]
    solver = LinearProgram(A, b, bounds=bounds, integrality=integer, backend=backend)
    assert solver.solve(costs)[1] == pytest.approx(expected, rel=1e-6)


@seeded
@big_ms
def test_best_subset_regression(seed, big):
    rng = np.random.default_rng(seed)
    features, targets, fees = rng.normal(size=(14, 8)), rng.normal(0, 3, 14), cp.Parameter(8)

    def problem(limit):
        slopes, used = cp.Variable(8), cp.Variable(8, boolean=True)
        misfit = cp.norm1(features @ slopes - targets)
        return cp.Problem(cp.Minimize(fees @ used + misfit), [cp.abs(slopes) <= limit * used])

    fees.value = rng.uniform(1, 3, 8)
    expected = problem(50).solve("HIGHS", mip_rel_gap=0)
    assert from_cvxpy(problem(big), fees).solve(fees.value)[1] == pytest.approx(expected, rel=1e-5)


@seeded
@pytest.mark.parametrize("ban", [1e6, 1e9, 1e12])
@pytest.mark.parametrize("curved", [False, True])
def test_a_ban_on_a_derived_quantity(seed, ban, curved):
    rng, (charge, discharge) = np.random.default_rng(seed), cp.Variable((2, 6), bounds=[0, 3])
    drawn, price = rng.uniform(1, 2, 6) + charge - discharge, cp.Parameter(6)
    rules = [drawn >= 0, cp.cumsum(charge - discharge) >= -4, cp.sum(charge - discharge) == 0]
    bill = cp.Minimize(price @ drawn + (cp.sum_squares(drawn) if curved else 0))
    price.value = rng.uniform(1, 3, 6)
    w, z = from_cvxpy(cp.Problem(bill, rules), price).solve([ban, *price.value[1:]])
    expected = cp.Problem(bill, [*rules, drawn[0] == 0]).solve("CLARABEL")
    assert w[0] == 0 and z == pytest.approx(expected, rel=1e-5)


@conic_backends
@pytest.mark.parametrize("penalty", [1e6, 1e9])
def test_a_known_penalty_on_leaving_a_bound(backend, penalty):
    x, cost = cp.Variable(3, name="x"), cp.Parameter(3)
    bill = cost @ x + cp.sum_squares(x) + penalty * (1 - x[0])
    solver = from_cvxpy(cp.Problem(cp.Minimize(bill), [x >= 0, x <= 1]), cost, backend=backend)
    np.testing.assert_allclose(solver.solve([0, -0.4, -1.6])[0][:3], [1, 0.2, 0.8], atol=1e-5)


@seeded
def test_a_banned_asset_among_tied_returns(seed):
    rng = np.random.default_rng(seed)
    solver = solvers.Portfolio(np.cov(rng.normal(size=(8, 30))))
    returns = rng.integers(1, 4, (6, 8)).astype(float)
    expected, found = (solver.solve(np.where(np.arange(8), returns, -p))[1] for p in (50, 1e9))
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@conic_backends
@pytest.mark.parametrize("size", [1e-9, 1, 1e9])
def test_an_empty_cone_is_infeasible_in_any_units(backend, size):
    x, cost = cp.Variable(3), cp.Parameter(3)
    problem = cp.Problem(cp.Minimize(cost @ x), [cp.norm(x) <= size, x[0] >= 1.01 * size])
    with pytest.raises(SolveError, match="infeasible"):
        from_cvxpy(problem, cost, backend=backend).solve([1, 2, 3])


@seeded
@pytest.mark.parametrize("direction", [1, -1], ids=["packing", "covering"])
def test_small_rows_hold_beside_rows_in_billions(seed, direction):
    rng = np.random.default_rng(seed)
    A, b = direction * rng.uniform(1, 5, (4, 6)), direction * rng.uniform(10, 30, 4)
    costs, integer = -direction * rng.uniform(1, 3, 6), np.arange(12) < 3
    solver = LinearProgram(np.kron(np.eye(2), A), np.append(b, 1e9 * b), integrality=integer)
    small = solver.solve(np.append(costs, costs / 1e9))[0][:6]
    expected = linprog(costs, A, b, integrality=integer[:6], options={"mip_rel_gap": 0}).fun
    assert (A @ small <= b + 1e-7).all() and costs @ small == pytest.approx(expected, rel=1e-5)


@seeded
@pytest.mark.parametrize("big, unit", [(1e9, 1), (1e12, 1e6), (1e3, 1e-6)])
@pytest.mark.parametrize("limited", [True, False])
def test_unit_commitment_with_a_penalty_for_shedding(seed, big, unit, limited):
    rng = np.random.default_rng(seed)
    demand, prices = rng.uniform(60, 150, 6), rng.uniform(1, 5, (2, 4, 6))

    def optima(big, unit, penalty):
        power, on = cp.Variable((4, 6), nonneg=True), cp.Variable((4, 6), boolean=True)
        shed, price = cp.Variable(6, nonneg=True), cp.Parameter((4, 6))
        rules = [power <= big * on, power >= 10 * unit * on, *[power <= 60 * unit] * limited]
        rules.append(cp.sum(power, axis=0) + shed >= unit * demand)
        running = 40 * cp.sum(on) + 90 * cp.sum(cp.pos(on[:, 1:] - on[:, :-1]))
        bill = cp.vdot(price, power) + unit * running + penalty * cp.sum(shed)
        return from_cvxpy(cp.Problem(cp.Minimize(bill), rules), price).solve(prices)[1] / unit

    np.testing.assert_allclose(optima(big, unit, 1e10), optima(500, 1, 1e3), rtol=1e-8)


@seeded
@big_ms
def test_a_battery_that_either_charges_or_discharges(seed, big):
    price = cp.Parameter(10, value=np.random.default_rng(seed).normal(1, 2, 10))

    def problem(limit):
        (charge, discharge), mode = cp.Variable((2, 10), nonneg=True), cp.Variable(10, boolean=True)
        level = cp.cumsum(0.9 * charge - discharge / 0.9)
        rules = [level >= 0, level <= 10, charge <= limit * mode, discharge <= limit * (1 - mode)]
        return cp.Problem(cp.Minimize(price @ (charge - discharge)), rules)

    expected = problem(20).solve("HIGHS", mip_rel_gap=0)
    assert from_cvxpy(problem(big), price).solve(price.value)[1] == pytest.approx(expected)
