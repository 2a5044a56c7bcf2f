"""Parameters and matrices of costs, in the ways that cvxpy lets people write them."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest

from epo_nb.solvers import from_cvxpy

RNG = np.random.default_rng(0)
STOCK, SPREAD = np.array([1.0, 2, 3]), np.eye(3) + 0.3


def parameter(value, **attributes):
    return cp.Parameter(np.shape(value), value=value, **attributes)


# Each gets a way to state a known number, and gives the variable and its known term.
MODELS = {
    "huber": lambda known: (x := cp.Variable(3), cp.sum(cp.huber(x, known(1.5, nonneg=True)))),
    "power": lambda known: (x := cp.Variable(3), cp.sum(cp.power(x, known(4.0, nonneg=True)))),
    "quad_form": lambda known: (x := cp.Variable(3), cp.quad_form(x, known(SPREAD, PSD=True))),
    "product": lambda known: (x := cp.Variable(3), known(2.0) * known(3.0) * cp.norm(x - 1)),
    "bound": lambda known: (cp.Variable(3, bounds=[0, known(STOCK)]), 0),
    "bounds": lambda known: (cp.Variable(3, bounds=[-known(1.5), 2 * known(STOCK)]), 0),
    "integer bound": lambda known: (cp.Variable(3, integer=True, bounds=[None, known(STOCK)]), 0),
    "conic bound": lambda known: (x := cp.Variable(3, bounds=[known(0.5), 9]), cp.sum_squares(x)),
    "perspective": lambda known: (
        x := cp.Variable(3),
        cp.perspective(cp.sum_squares(x - known(STOCK)), s := cp.Variable(nonneg=True))
        + cp.square(s - 9),
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_parameter_counts_as_its_value(name):
    def problem(known):
        (x, term), cost = MODELS[name](known), cp.Parameter(3)
        return cp.Problem(cp.Minimize(cost @ x + term), [cp.abs(x) <= 4]), cost

    solver, (plain, cost) = from_cvxpy(*problem(parameter)), problem(lambda value, **_: value)
    for cost.value in np.random.default_rng(0).normal(0, 2, (3, 3)):
        expected = plain.solve("HIGHS" if plain.is_mixed_integer() else "CLARABEL")
        assert solver.solve(cost.value)[1] == pytest.approx(expected, abs=1e-4)


def test_a_bound_needs_a_value_and_cannot_be_a_cost():
    cost, stock = cp.Parameter(3), cp.Parameter(3, name="stock")
    for bound, cause in ((stock, "stock is no cost and has no value"), (cost, "in a constraint")):
        with pytest.raises(ValueError, match=cause):
            from_cvxpy(cp.Problem(cp.Maximize(cost @ cp.Variable(3, bounds=[0, bound]))), cost)


def test_only_the_listed_entries_are_boolean():
    x, cost = cp.Variable((2, 3), boolean=[(0, 2), (1, 0)]), cp.Parameter((2, 3))
    solver = from_cvxpy(cp.Problem(cp.Maximize(cp.vdot(cost, x)), [x <= 2.5]), cost)
    assert solver.solve(np.ones((2, 3)))[0].tolist() == [2.5, 2.5, 1, 1, 2.5, 2.5]


SUMS = {
    "multiply": lambda c, x, k: cp.sum(cp.multiply(c, x)),
    "swapped": lambda c, x, k: cp.multiply(x, c).sum(),
    "vdot": lambda c, x, k: cp.vdot(c, x),
    "trace": lambda c, x, k: cp.trace(c.T @ x),
    "flat": lambda c, x, k: cp.vec(c, order="F") @ cp.vec(x, order="F"),
    "by rows": lambda c, x, k: cp.sum(cp.sum(cp.multiply(c, x), axis=1)),
    "weighted rows": lambda c, x, k: k[0] @ cp.sum(cp.multiply(c, x), axis=0),
    "weighted": lambda c, x, k: cp.sum(cp.multiply(cp.multiply(k, c), x)),
    "with fees": lambda c, x, k: cp.sum(k - cp.multiply(c + k, x) / 2),
    "mean": lambda c, x, k: cp.mean(3 * cp.multiply(c, x)),
    "both sides": lambda c, x, k: k[:, 0] @ cp.multiply(c, x) @ k[0],
    "a matrix": lambda c, x, k: cp.sum(k.T[:2] @ cp.multiply(c, x) @ k.T[:, :2]),
    "a slice": lambda c, x, k: (
        cp.sum(cp.multiply(c, x).T[1:]) + cp.sum(cp.multiply(c, x)[:, [0, 0]])
    ),
    "reshaped": lambda c, x, k: k.ravel() @ cp.vec(cp.multiply(c, x), order="F"),
    "transposed": lambda c, x, k: cp.sum(cp.multiply(c.T, x.T)),
}


def transport(spelling, rows, columns):
    x, cost = cp.Variable((rows, columns), nonneg=True), cp.Parameter((rows, columns))
    bill = SUMS[spelling](cost, x, RNG.uniform(1, 2, x.shape))
    rules = [cp.sum(x, axis=0) == 1, cp.sum(x, axis=1) <= 2]
    return cp.Problem(cp.Minimize(bill), rules), cost


@pytest.mark.parametrize("spelling", SUMS)
def test_a_matrix_of_costs(spelling):
    problem, cost = transport(spelling, 3, 5)
    solver, cost.value = from_cvxpy(problem, cost), RNG.normal(size=(3, 5))
    assert solver.solve(cost.value)[1] == pytest.approx(problem.solve("HIGHS"))

    large = transport(spelling, 80, 90)
    tracemalloc.start()
    from_cvxpy(*large)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 80 * 90  # an index for each pair of entries would be twenty times that
