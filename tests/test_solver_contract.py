"""What every solver promises."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from problems import PROBLEMS

pytestmark = pytest.mark.parametrize("name", PROBLEMS)
COSTS = {
    "signed": lambda rng, shape: rng.normal(size=shape),
    "zero": lambda rng, shape: np.zeros(shape),
    "tied": lambda rng, shape: rng.integers(-1, 3, shape).astype(float),
    "tiny": lambda rng, shape: 1e-8 * rng.normal(size=shape),
    "huge": lambda rng, shape: 1e8 * rng.normal(size=shape),
    "offset": lambda rng, shape: 1e5 + rng.uniform(0, 10, shape),
}


def draw(solver, kind, rows=12):
    costs = COSTS[kind](np.random.default_rng(0), (rows, solver.num_cost))
    return abs(costs) if solver.nonnegative else costs


@pytest.mark.parametrize("kind", COSTS)
def test_optimal(name, kind):
    solver, optimum = PROBLEMS[name]()
    costs = draw(solver, kind)
    w, z = solver.solve(costs)
    size = abs(costs).max() + solver.known_costs
    precision = 1e-6 if solver.tolerance > 1e-6 else 1e-9
    np.testing.assert_allclose(z, [optimum(c) for c in costs], rtol=0, atol=precision * size)
    d = solver.num_cost
    np.testing.assert_allclose(z, (costs * w[:, :d]).sum(1) + w[:, d:].sum(1), atol=1e-12 * size)


@pytest.mark.parametrize("kind", ["signed", "tied"])
def test_answers_depend_on_the_costs_alone(name, kind):
    solver, _ = PROBLEMS[name]()
    costs = draw(solver, kind, 24)
    w, _ = solver.solve(costs)
    assert np.array_equal(solver.solve(costs[::-1])[0][::-1], w)
    assert np.array_equal(solver.solve(costs[7])[0], w[7])
    assert np.array_equal(solver.solve(costs, processes=2)[0], w)
    with ThreadPoolExecutor(3) as executor:
        assert np.array_equal(solver.solve(costs, processes=executor)[0], w)
    for twin in (pickle.loads(pickle.dumps(solver)), copy.deepcopy(solver)):
        assert np.array_equal(twin.solve(costs)[0], w)


def test_a_hint_keeps_the_optimum(name):
    solver, _ = PROBLEMS[name]()
    costs = draw(solver, "signed")
    w, z = solver.solve(costs)
    for hint in (w, w[::-1], np.full(w.shape, 7.0)):
        np.testing.assert_allclose(solver.solve(costs, hint=hint)[1], z, atol=1e-9)


def test_leading_dimensions(name):
    solver, _ = PROBLEMS[name]()
    costs = draw(solver, "signed")
    w, z = solver.solve(costs.reshape(3, 4, *solver.cost_shape))
    assert w.shape == (3, 4, solver.width) and np.array_equal(z.ravel(), solver.solve(costs)[1])
    assert solver.solve(costs[:0])[0].shape == (0, solver.width)
    assert all(x.shape[:2] == (3, 4) for x in solver.solve_named(costs.reshape(3, 4, -1)).values())


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_bad_costs_name_their_place(name, bad):
    solver, _ = PROBLEMS[name]()
    costs = draw(solver, "signed")
    with pytest.raises(ValueError, match="costs has shape"):
        solver.solve(costs[:, 1:])
    costs[9, 2] = bad
    with pytest.raises(ValueError, match="row 9, column 2"):
        solver.solve(costs)


@pytest.mark.parametrize("least, greatest", [(6, 6), (12, 12), (6, 12), (300, 300)])
@pytest.mark.parametrize("share", [0.3, 1])
def test_banning_unused_entries_changes_nothing(name, least, greatest, share):
    solver, _ = PROBLEMS[name]()
    rng, costs = np.random.default_rng(1), draw(solver, "signed")
    w, z = solver.solve(costs)
    d = solver.num_cost
    banned = (w[:, :d] == 0) & (rng.random(costs.shape) < share)
    if w[:, :d].min() < 0:  # a high price on what can be negative is a reward
        banned[:] = False
    bans = solver.sign * 10 ** rng.uniform(least, greatest, costs.shape)
    found, value = solver.solve(np.where(banned, bans, costs))
    assert not found[:, :d][banned].any()
    terms = abs(costs * w[:, :d]).sum(axis=1) + abs(w[:, d:]).sum(axis=1)
    assert (abs(value - z) <= solver.tolerance * terms).all()
