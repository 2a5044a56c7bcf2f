"""Observed decisions: an infeasible one is refused, and a feasible one never is."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from problems import PROBLEMS, walks

from epo_nb import solvers
from epo_nb.data import DecisionDataset
from epo_nb.solvers import LinearProgram

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:epo_nb")


def grid_of(values, size):
    return np.array(list(itertools.product(values, repeat=size)), float)


def accepted(solver, candidates):
    return np.array([solver.find_infeasible(w[None]) is None for w in candidates])


def observe(solver, solutions):
    return DecisionDataset(solver, np.zeros((len(solutions), 1)), solutions=solutions)


def in_cvxpy(rules, shape=3, entries=lambda x: x, known=lambda x: 0, **attributes):
    x = cp.Variable(shape, name="x", **attributes)
    cost = cp.Parameter(entries(x).shape)
    objective = cp.Minimize(cp.sum(cp.multiply(cost, entries(x))) + known(x))
    return solvers.from_cvxpy(cp.Problem(objective, rules(x)), cost), x


LOOPS = [(0, 1), (1, 0), (1, 2), (2, 1), (0, 2), (3, 4), (4, 3), (1, 3), (4, 2), (3, 3)]
TINY = {
    "knapsack": solvers.Knapsack([[3, 2, 2, 0.1, 0.2], [1, 4, 4, 0, 3]], [4.3, 7]),
    "top k": solvers.TopK(5, 2),
    "square": solvers.Assignment(3),
    "wide": solvers.Assignment(2, 3),
    "tall": solvers.Assignment(3, 2),
    "grid": solvers.ShortestPath.grid(2, 3),
    "tours": solvers.TSP(5),
    "milp": LinearProgram([[3, 2, 2, -1]], [4], [[1, 0, 1, 1]], [2], (0, 1), 1),
    "cvxpy milp": in_cvxpy(lambda x: [cp.sum(x) <= 2, x[0] <= x[1]], 4, boolean=True)[0],
}


@pytest.mark.parametrize("name", TINY)
def test_a_binary_vector_is_accepted_if_some_costs_make_it_the_optimum(name):
    solver = TINY[name]
    candidates = grid_of((0, 1), solver.num_cost)
    nearest = solver.solve(solver.sign * (1 - 2 * candidates))[0]
    is_feasible = (nearest == candidates).all(axis=1)
    assert np.array_equal(accepted(solver, candidates), is_feasible)
    for wrong in (0.5, 2, -1):
        w = candidates[is_feasible].copy()
        w[-1, 1] = wrong
        assert solver.find_infeasible(w)[0] == len(w) - 1


@pytest.mark.parametrize("target", [0, 2])
def test_paths_in_a_graph_with_loops(target):
    paths = [set(itertools.pairwise(path)) for path in walks(LOOPS, [0], target)]
    candidates = grid_of((0, 1), len(LOOPS))
    expected = [set(itertools.compress(LOOPS, w)) in paths for w in candidates]
    assert accepted(solvers.ShortestPath(LOOPS, 0, target), candidates).tolist() == expected


def test_two_loops_are_no_tour():
    solver = solvers.TSP(6)
    candidates = grid_of((0, 1), 15)
    degrees = candidates @ (solver.edges[:, :, None] == np.arange(6)).any(axis=1)
    two_at_each_node = candidates[(degrees == 2).all(axis=1)]
    assert len(two_at_each_node) == 70 and accepted(solver, two_at_each_node).sum() == 60


@pytest.mark.parametrize("shape", [(1, 1), (1, 6), (2, 4), (3, 3)])
def test_cells(shape):
    cells = list(np.ndindex(shape))
    pairs = itertools.permutations(range(len(cells)), 2)
    arcs = [(a, b) for a, b in pairs if abs(np.subtract(cells[a], cells[b])).max() == 1]
    paths = {frozenset(path) for path in walks(arcs, [0], len(cells) - 1)}
    candidates = grid_of((0, 1), len(cells))
    is_path = np.array([frozenset(np.flatnonzero(w)) in paths for w in candidates])
    passes = accepted(solvers.CellPath(*shape), candidates)
    assert passes[is_path].all() and passes[~is_path].sum() <= 0.1 * (~is_path).sum()


def test_an_island_of_cells():
    w = np.zeros((5, 5))
    w[0] = w[:, -1] = w[3:, :2] = 1
    assert "(3, 1) is cut off" in solvers.CellPath(5, 5).find_infeasible(w.reshape(1, -1))[1]


def test_portfolios():
    candidates = grid_of(np.arange(-1, 6) / 4, 3)
    is_mix = (candidates >= 0).all(axis=1) & (candidates.sum(axis=1) == 1)
    expected = is_mix & ((candidates**2).sum(axis=1) <= 0.5)
    assert np.array_equal(accepted(solvers.Portfolio(np.eye(3), 1.5), candidates), expected)


EXACT = {
    "bounds": lambda x: [x >= -1, x[0] <= 0.5, x[1] + x[2] == 1],
    "absolute values": lambda x: [cp.norm1(x) <= 2],
    "maximum": lambda x: [cp.max(x) + cp.pos(x[0]) <= 1],
    "norm": lambda x: [cp.norm(x - 0.5) <= 1.5, cp.sum(x) == 1],
    "cone": lambda x: [cp.norm(x[:2]) <= x[2]],
    "exponential": lambda x: [cp.exp(x[0]) <= x[1], x[2] <= 1],
    "power": lambda x: [cp.PowCone3D(x[0], x[1], x[2], 0.3)],
    "semidefinite": lambda x: [cp.bmat([[x[0], x[1], 0], [x[1], 2, x[2]], [0, x[2], 1]]) >> 0],
}
LOOSE = {
    "squares": lambda x: [cp.sum_squares(x) <= 2],
    "exponentials": lambda x: [cp.sum(cp.exp(x)) <= 3],
    "mean": lambda x: [cp.geo_mean(x + 1) >= 1],
}


@pytest.mark.parametrize("name", EXACT | LOOSE)
def test_convex_rules_against_cvxpy(name):
    rules = (EXACT | LOOSE)[name]
    solver, x = in_cvxpy(rules)
    constraints, candidates, expected = rules(x), grid_of((-1, 0, 0.5, 1, 2), 3), []
    for x.value in candidates:
        if name == "power":
            a, b, c = x.value
            expected.append(min(a, b) >= 0 and abs(c) <= a**0.3 * b**0.7 + 1e-9)
        else:
            expected.append(all(np.max(rule.violation()) < 1e-9 for rule in constraints))
    passes = accepted(solver, candidates)
    assert passes[expected].all()
    if name in EXACT:
        assert passes.tolist() == expected


def test_entries_that_mix_the_variables():
    mix = np.array([[1, 1, 0], [1, -1, 0], [0, 2, 3]])
    solver, _ = in_cvxpy(lambda x: [x >= 0, cp.sum(x) <= 2], 3, lambda x: mix @ x + 7, integer=True)
    points = grid_of((-1, 0, 0.5, 1, 2), 3)
    expected = np.isin(points, (0, 1, 2)).all(axis=1) & (points.sum(axis=1) <= 2)
    assert np.array_equal(accepted(solver, points @ mix.T + 7), expected)


def test_hidden_variables_never_cause_a_refusal():
    rng, points, refused = np.random.default_rng(0), grid_of((0, 1, 2), 5), 0
    for _ in range(30):
        A, c = rng.integers(-2, 3, (4, 5)), rng.integers(-1, 2, 5)
        b = A @ rng.integers(0, 3, 5) + [1, 1, 1, 0]
        solver = LinearProgram(A[:3], b[:3], A[3:], b[3:], (0, 2), 1, c=c, predicted=[0, 1, 2])
        w = solver.form.join(points[:, :3], points[:, 3:] @ c[3:])
        is_feasible = (points @ A.T <= b).all(axis=1) & (points @ A[3] == b[3])
        assert solver.find_infeasible(w[is_feasible]) is None
        refused += solver.find_infeasible(w[~is_feasible]) is not None
    assert refused == 30


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_solvers_own_answers_pass_also_with_round_off(name):
    (solver, _), rng = PROBLEMS[name](), np.random.default_rng(0)
    costs = rng.normal(size=(12, solver.num_cost))
    w, _ = solver.solve(solver.form.clip_costs(costs))
    error = 1e-4 if solver.tolerance > 1e-6 else 1e-6
    noisy = w * (1 + rng.uniform(-error, error, w.shape)) + rng.uniform(-1e-6, 1e-6, w.shape)
    for labels in (w, w.astype(np.float32), noisy):
        observe(solver, labels)
    if name != "function":
        with pytest.raises(ValueError, match="row 12 of solutions is not feasible"):
            observe(solver, np.vstack([w, np.full(solver.width, -50)]))


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("known", [cp.sum_squares, cp.norm1, cp.norm, lambda x: cp.sum(x) + 1e9])
def test_known_terms_pass_at_any_scale(known, scale):
    solver, _ = in_cvxpy(lambda x: [cp.abs(x) <= scale, cp.sum(x) == scale], known=known)
    w, _ = solver.solve(np.random.default_rng(0).normal(0, 3, (8, 3)))
    observe(solver, w.astype(np.float32))


def test_labels_of_other_solvers_pass():
    import pyepo
    from pyepo.data.dataset import optDataset

    covariance, x, returns = pyepo.data.portfolio.genData(20, 3, 30, deg=2)
    theirs = optDataset(pyepo.model.grb.portfolioModel(30, covariance), x, returns)
    observe(solvers.Portfolio(covariance), theirs.sols)

    root = np.random.default_rng(0).normal(size=(20, 20))
    solver, w = in_cvxpy(lambda w: [cp.sum(w) == 1, cp.norm(root @ w) <= 1.5], 20, nonneg=True)
    labels = []
    for cost in np.random.default_rng(1).normal(size=(5, 20)):
        rules = [cp.sum(w) == 1, cp.norm(root @ w) <= 1.5]
        cp.Problem(cp.Minimize(cost @ w), rules).solve("SCS", eps=1e-4)
        labels.append(w.value)
    observe(solver, labels)


def test_the_error_names_the_row_and_the_rule_and_nothing_is_solved(monkeypatch):
    monkeypatch.setattr(LinearProgram, "minimize", None)
    model = {"bounds": (0, 9), "integrality": [1, 1, 0], "c": [0, 0, 2], "predicted": [0, 1]}
    solver = LinearProgram([[1, 0, 0], [3, 5, -1]], [4, 10], **model)
    for wrong, rule in [
        ([5, 0, 10], r"x\[0\] is 5; expected 0 <= x\[0\] <= 4"),
        ([0, 0.5, 0], r"x\[1\] is 0.5; expected a whole number"),
        ([0, 3, 2], r"it breaks 3 x\[0\] \+ 5 x\[1\] - 1 x\[2\] <= 10"),
    ]:
        w = np.tile([0.0, 3, 10], (5000, 1))
        w[4321] = wrong
        with pytest.raises(ValueError, match=f"row 4321 of solutions is not feasible .*: {rule}"):
            observe(solver, w)

    with_fees, _ = in_cvxpy(lambda x: [x >= 0], known=lambda x: cp.sum(x) + 1)
    with pytest.raises(ValueError, match="entry 3 is 9"):
        observe(with_fees, [[1, 1, 1, 9]])


def test_a_big_m_hides_nothing():
    solver = LinearProgram([[1, -1e9]], [0], bounds=[(0, None), (0, 1)], integrality=[0, 1])
    assert accepted(solver, np.array([[5.0, 1], [5, 0], [0, 0]])).tolist() == [True, False, True]
