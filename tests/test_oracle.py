"""A loss holds its oracle, and nobody else changes either for good."""

import numpy as np
import pytest
import torch
from losses import build, evaluate, problem

from epo_nb import func
from epo_nb.pool import SolutionPool
from epo_nb.preferences import ComparisonHinge
from epo_nb.train import fit


@pytest.mark.parametrize("shares_pool", [True, False])
def test_fit_leaves_shares_pool_as_it_was(shares_pool):
    seen = []

    class Failing(func.CMAP):
        def formula(self, step, pred, true_sol):
            seen.append(self.shares_pool)
            raise ZeroDivisionError

    working, failing = (kind(problem().solver, dataset=problem()) for kind in (func.CMAP, Failing))
    working.shares_pool = failing.shares_pool = shares_pool
    fit(torch.nn.Linear(3, 8), problem(), working, epochs=1)
    with pytest.raises(ZeroDivisionError):
        fit(torch.nn.Linear(3, 8), problem(), failing, epochs=1)
    assert seen == [False]
    assert working.shares_pool is failing.shares_pool is shares_pool


def test_settings_that_are_assigned_reach_the_oracle():
    loss = build("CMAP", problem(), solve_ratio=0)
    loss.pool = SolutionPool(np.ones((1, 8)))
    evaluate("CMAP", loss, problem())
    assert loss.solver_calls == 0 and len(loss.pool) == 1
    loss.solve_ratio = 1
    evaluate("CMAP", loss, problem())
    assert loss.solver_calls == 6 and len(loss.pool) > 1
    with pytest.raises(ValueError, match="solve_ratio"):
        loss.solve_ratio = 2


@pytest.mark.parametrize(
    "name, expected",
    [
        ("CMAP", "solve_ratio reduction margin temperature"),
        ("lsLTR", "solve_ratio reduction temperature"),
        ("PG", "solve_ratio reduction sigma two_sides"),
        ("PFY", "solve_ratio reduction n_samples multiplicative sigma"),
        ("DPO", "solve_ratio reduction centred n_samples multiplicative sigma"),
        ("DBB", "solve_ratio reduction lambd"),
        ("IMLE", "solve_ratio reduction n_samples two_sides sigma lambd"),
    ],
)
def test_stored_checkpoints_know_a_loss_by_these_settings_in_this_order(name, expected):
    loss = build(name, problem())
    loss.shares_pool = False
    assert list(loss.hyperparameters()) == expected.split()


def test_the_hinge_is_a_loss_that_draws_no_random_number():
    before = torch.get_rng_state()
    hinge = ComparisonHinge(problem().solver)
    assert isinstance(hinge, func.DecisionLoss) and torch.equal(torch.get_rng_state(), before)
    hinge.load_state_dict({"intercept": torch.tensor(-2.0)})
    assert hinge.intercept == -2
    with pytest.raises(TypeError, match="expected c, w or z"):
        fit(torch.nn.Linear(3, 8), problem(), hinge)
