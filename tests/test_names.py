"""Labels on columns and rows are honoured or refused, and never read by position in silence."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor
from torch import nn

from epo_nb import plots
from epo_nb.compare import CompareSVM, Pairs, softCompareQP
from epo_nb.data import DecisionDataset
from epo_nb.integrations import PerItem, regret_scorer
from epo_nb.metrics import regret
from epo_nb.preferences import Interview, SimulatedJudge
from epo_nb.solvers import LinearProgram, TopK
from epo_nb.train import Trained, fit

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(40, 3)), columns=list("uvw"))
C = pd.DataFrame(X.to_numpy() @ RNG.normal(size=(3, 4)) + 5, columns=list("abcd"))
REVERSED, PLAIN = C[list("dcba")], DecisionDataset(TopK(4, 2), X, C)


def named(order="abcd"):
    return LinearProgram(pd.DataFrame(1, [0], list(order)), [2], None, None, (0, 1), 1, "max")


def test_regressors_trained_on_another_order_of_costs():
    dataset, tree = (
        DecisionDataset(named(), X, REVERSED),
        PerItem(DecisionTreeRegressor()).fit(X, REVERSED),
    )
    assert regret(tree, dataset) == regret_scorer(named())(tree, X, C) == 0
    assert regret_scorer(named())(line := LinearRegression().fit(X, REVERSED), X, REVERSED) == 0
    with pytest.raises(ValueError, match="order is unknown"):
        regret(line, dataset)
    for judge in (lambda: regret(tree, PLAIN), lambda: regret_scorer(PLAIN.solver)(tree, X, C)):
        with pytest.raises(ValueError, match="costs are in the order"):
            judge()


def test_labelled_predictions():
    assert regret(REVERSED, PLAIN) == regret(lambda _: REVERSED, PLAIN) == 0
    numbered = DecisionDataset(PLAIN.solver, X, C.set_axis([1.0, 2.0, 3.0, 4.0], axis=1))
    assert regret(REVERSED.set_axis([4, 3, 2, 1], axis=1), numbered) == 0
    with pytest.raises(ValueError, match="different orders"):
        regret(C[::-1], PLAIN)
    with pytest.raises(ValueError, match="different orders"):
        DecisionDataset(PLAIN.solver, X[:39], C.sample(frac=1, random_state=0).drop(0))


def test_named_solvers():
    assert named().solve(pd.Series([4, 3, 2, 1], [" d", "c", "b", "a"]))[0].tolist() == [0, 0, 1, 1]
    with pytest.raises(ValueError, match="lacks the columns"):
        named().solve(pd.Series([4, 3, 2, 1], list("DCBA")))
    room, rule = (
        pd.DataFrame([[1, 2]], columns=["a", "b"]),
        pd.DataFrame([[0, 1]], columns=["b", "a"]),
    )
    assert LinearProgram(room, [2], rule, [1], sense="max").solve([1, 1])[0].tolist() == [1, 0.5]


def test_a_stored_model_refuses_another_order(tmp_path):
    fit(nn.Linear(3, 4), DecisionDataset(named(), X, C), "mse").save(tmp_path / "model")
    with pytest.raises(ValueError, match="costs are in the order"):
        Trained.load(tmp_path / "model", nn.Linear(3, 4), named("bcda"))


def test_a_row_with_integer_labels():
    table = X.set_axis([0, 1, 2], axis=1)
    trained = fit(nn.Linear(3, 4), DecisionDataset(PLAIN.solver, table, C), "mse")
    np.testing.assert_allclose(trained.predict(table[[2, 1, 0]].iloc[0]), C.iloc[0], atol=1e-4)


def test_one_feature_and_a_large_offset():
    costs = np.outer(X.u, [1, -1, 2, 0]) + 5
    single = DecisionDataset(PLAIN.solver, X.u, costs)
    assert regret(fit(nn.Linear(1, 4), single), single) == 0
    stamped = X.assign(u=1.7e9 + 20 * X.u)
    with pytest.raises(ValueError, match="'u' varies too little"):
        DecisionDataset(PLAIN.solver, stamped, C)
    precise = DecisionDataset(PLAIN.solver, stamped, C, dtype=torch.float64)
    assert regret(fit(nn.Linear(3, 4), precise, "mse"), precise) == 0
    with pytest.raises(ValueError, match=r"shape \(40, 3\), which are \['u', 'v', 'w'\]"):
        fit(nn.Linear(2, 4), PLAIN)


def test_criteria_pools_and_judges():
    price, only_a_and_d = pd.Series([1, 2, 3, 4], list("abcd")), np.eye(4)[[0, 3]]
    for solver, criteria in [
        (TopK(4, 2), {"price": price, "again": price[::-1]}),
        (named(), pd.DataFrame({"price": price, "again": price})[::-1]),
    ]:
        assert (
            Interview(solver, criteria, pool=20).describe(only_a_and_d).values.tolist()
            == [[1, 4]] * 2
        )
    pool = pd.DataFrame(np.eye(4)[:2], columns=list("dcba"))
    assert Interview(named(), pool=pool).pool.solutions.tolist() == [[0, 0, 0, 1], [0, 0, 1, 0]]
    assert SimulatedJudge(named(), price[::-1], np.eye(4)).regret([0, 0, 1, 1]) == 0


def test_figures_follow_the_models_columns():
    A, B = X[:20][["u", "v"]], X[20:][["u", "v"]].reset_index(drop=True)
    labels = np.sign((B.u - A.u).round())
    pairs, swapped = Pairs(A, B, labels), Pairs(A[["v", "u"]], B, labels)
    model = softCompareQP(pairs, "vanilladot")
    for draw, part in [
        (plots.plot_differences, lambda figure: figure.layers[0].geom.data),
        (plots.plot_ranks, lambda figure: figure.data),
    ]:
        pd.testing.assert_frame_equal(*(part(draw(model, p, ("u", "v"))) for p in (pairs, swapped)))
    estimator = CompareSVM().fit(np.hstack([A, B]), labels)
    assert plots.plot_ranks([model, estimator], pairs).data.model.nunique() == 2
    assert plots.plot_roc(estimator, pairs).data.TPR.max() > 0.5


def test_labelled_parts_of_a_program_and_its_solutions():
    rows, flip = (
        pd.DataFrame([[2, 2, 1], [0, 0, 0]], ["room", "spare"], list("abc")),
        slice(None, None, -1),
    )
    parts = {
        "bounds": pd.DataFrame([[0, 1.5], [0, 9], [1, 1]], list("abc")),
        "integrality": pd.Series([1, 0, 0], list("abc")),
        "predicted": pd.Series([True, True, False], list("abc")),
        "c": pd.Series([0, 0, 7], list("abc")),
    }
    solver = LinearProgram(rows, [5, 0], sense="max", **{k: v[flip] for k, v in parts.items()})
    assert solver.solve([2, 1])[0].tolist() == [1, 1, 7]
    with pytest.raises(ValueError, match="different orders"):
        LinearProgram(rows, pd.Series([0, 5], ["spare", "room"]))
    observed = pd.DataFrame({"known": [7], "b": [2], "a": [0]})
    assert DecisionDataset(solver, [[0]], solutions=observed).sols.tolist() == [[0, 2, 7]]


def test_a_stored_dataset_keeps_its_guards(tmp_path):
    days = pd.date_range("2020-01-01", periods=40)
    for costs in (REVERSED, REVERSED.set_axis(days)):
        DecisionDataset(named(), X.set_axis(costs.index), costs).save(tmp_path / "file")
        stored = DecisionDataset.load(tmp_path / "file", named())
        assert regret(costs, stored) == 0
        for wrong, message in (
            (costs[::-1], "different orders"),
            (LinearRegression().fit(X, costs), "unknown"),
        ):
            with pytest.raises(ValueError, match=message):
                regret(wrong, stored)
