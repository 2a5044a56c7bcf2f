"""A form treats arrays and tensors alike, and follows what its solver declares."""

import itertools
import pickle

import numpy as np
import pytest
import torch
from losses import Options

from epo_nb.solvers import ShortestPath, Solver, TopK
from epo_nb.solvers.form import Form

FORMS = [
    Form((2, 2), *choices)
    for choices in itertools.product(("min", "max"), (False, True), (False, True))
]
every_form = pytest.mark.parametrize("form", FORMS, ids=str)
COSTS = np.random.default_rng(0).normal(size=(3, 5, 4))


@every_form
def test_a_query_times_a_solution_is_the_signed_objective(form):
    costs, w, g = COSTS[0], COSTS[1], COSTS[2, :, 0]
    solutions = form.join(w, g)
    expected = (costs * w).sum(axis=1) + (g if form.known_costs else 0)
    np.testing.assert_allclose(form.objective(costs, solutions), expected)
    products = (form.to_queries(costs) * solutions).sum(axis=1)
    np.testing.assert_allclose(products, expected if form.sense == "min" else -expected)


@every_form
def test_clipping_touches_only_negative_costs_that_are_refused(form):
    queries = form.to_queries(COSTS, known_weights=np.full((3, 5), 0.5))
    costs, weights = form.from_queries(form.clip_queries(queries))
    assert np.array_equal(costs, np.maximum(COSTS, 0) if form.nonnegative else COSTS)
    assert (weights == 0.5).all() if form.known_costs else weights is None
    assert form.outside_domain(queries) == form.nonnegative


@every_form
@pytest.mark.parametrize(
    "method",
    ["clip_queries", "with_positive_weight", "predicted_part", "known_part", "without_known"],
)
def test_tensors_give_what_arrays_give(form, method):
    queries = -form.to_queries(COSTS)
    as_tensor = -form.to_queries(torch.tensor(COSTS))
    assert np.array_equal(getattr(form, method)(as_tensor), getattr(form, method)(queries))


def test_the_form_follows_later_declarations():
    solver = TopK(2, 1)
    assert solver.solve([-1, -2])[1] == -1
    solver.nonnegative = True
    with pytest.raises(ValueError, match="at least 0"):
        solver.solve([-1, -2])


def test_a_subclass_may_declare_in_its_body():
    class Named(Solver):
        nonnegative = True
        cost_names = ["a", "b"]

        def minimize(self, queries):
            return np.eye(2)[queries.argmin(axis=1)]

    assert Named(2).form == Form((2,), nonnegative=True, cost_names=["a", "b"])


def test_solving_does_not_change_a_solvers_pickle():
    solver = Options("max", known=1)
    before = pickle.dumps(solver)
    solver.solve(np.ones((50, 8)))
    assert pickle.dumps(solver) == before


def test_objectives_do_not_depend_on_the_memory_layout():
    rng = np.random.default_rng(0)
    costs, solutions = rng.normal(size=(2, 40, 300))
    form = Form((300,))
    transposed = form.objective(np.asfortranarray(costs), np.asfortranarray(solutions))
    assert np.array_equal(transposed, form.objective(costs, solutions))


def test_narrowing_the_domain_of_an_acyclic_graph_keeps_its_optima():
    costs = np.random.default_rng(0).random((50, 40))
    grid = ShortestPath.grid(5, 5)
    expected, _ = grid.solve(costs)
    grid.nonnegative = True
    assert np.array_equal(grid.solve(costs)[0], expected)
