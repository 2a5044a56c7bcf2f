"""Seeded properties of the comparison models, and checks against scikit-learn's SVC."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from epo_nb import compare
from epo_nb.compare import CompareFit, CompareSVM, Pairs, gram, polydot, rbfdot, softCompareQP

KERNELS = ["vanilladot", rbfdot(0.3), polydot(2), "laplacedot", "anovadot"]


def judged(count=120, ties=0.45, noise=0.3, seed=0, items=None):
    rng = np.random.default_rng(seed)
    Xi, Xip = rng.normal(size=(2, count, 3))
    if items:
        Xi, Xip = Xi[rng.integers(items, size=(2, count))]
    gain = (Xip - Xi) @ [1, 0.5, 0] + rng.normal(0, noise, count)
    band = np.quantile(abs(gain), ties) if ties else 0
    return Pairs(Xi, Xip, np.sign(gain) * (abs(gain) > band))


@pytest.mark.parametrize("ties", [0, 0.1, 0.5])
@pytest.mark.parametrize("kernel", KERNELS)
def test_symmetries(kernel, ties):
    pairs, X = judged(ties=ties), judged(seed=1).Xi
    fit = softCompareQP(pairs, kernel, tol=1e-9)
    swapped = softCompareQP(Pairs(pairs.Xip, pairs.Xi, -pairs.yi), kernel, tol=1e-9)
    np.testing.assert_allclose(swapped.rank(X), fit.rank(X), rtol=1e-5, atol=1e-5)
    assert np.array_equal(fit.predict(X, X[::-1]), -fit.predict(X[::-1], X))

    def moved(x):
        return x * [1e-150, -3, 1e160] + [0, 1e4, 0]

    other = softCompareQP(Pairs(moved(pairs.Xi), moved(pairs.Xip), pairs.yi), kernel, tol=1e-9)
    np.testing.assert_allclose(other.rank(moved(X)), fit.rank(X), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("items", [None, 40])
@pytest.mark.parametrize("C", [0.1, 30])
@pytest.mark.parametrize("kernel", KERNELS)
def test_objective_equals_libsvm(kernel, C, items):
    pairs = judged(500, items=items)
    weights = np.random.default_rng(0).uniform(0.2, 2, 500)
    fit = softCompareQP(pairs, kernel, C, 1e-5, weights=weights)
    data, k = fit.scaled, fit.kernel
    K = k(data.Xip) - k(data.Xip, data.Xi) - k(data.Xi, data.Xip) + k(data.Xi)
    svc = SVC(kernel="precomputed", C=C, tol=1e-4).fit(K, data.yi, weights[data.pair])
    alpha, rows = svc.dual_coef_[0], svc.support_
    expected = alpha @ K[np.ix_(rows, rows)] @ alpha / 2 - abs(alpha).sum()
    assert fit.convergence.objective == pytest.approx(expected, rel=1e-5)
    assert fit.intercept == pytest.approx(svc.intercept_[0], abs=5e-3)
    sv = fit.sv
    margins = sv.yi * (fit.svm_f(sv.Xip) - fit.svm_f(sv.Xi) + fit.intercept)
    assert np.allclose(margins[sv.on_margin], 1, atol=1e-4) and (margins < 1 + 1e-4).all()


def test_a_small_cache_changes_nothing(monkeypatch):
    pairs = judged(400)
    expected = softCompareQP(pairs, tol=1e-8).rank(pairs.Xi)
    monkeypatch.setattr(gram, "CACHE_BYTES", 8 * 400 * 90)
    np.testing.assert_allclose(softCompareQP(pairs, tol=1e-8).rank(pairs.Xi), expected, atol=1e-6)


@pytest.mark.parametrize("kernel", ["vanilladot", rbfdot(0.1)])
@pytest.mark.parametrize("ties", [0, 0.02, 0.1, 0.2, 0.3, 0.35, 0.5, 0.7, 0.9, 0.95])
def test_direction_is_right_at_any_share_of_ties(ties, kernel):
    X = judged(seed=1).Xi
    for C in (0.1, 10):
        fit = softCompareQP(judged(600, ties, noise=0.8 if ties < 0.6 else 0.2), kernel, C)
        assert fit.intercept < 0 and np.corrcoef(fit.rank(X), X @ [1, 0.5, 0])[0, 1] > 0.85


@pytest.mark.parametrize(
    "kernel, C",
    [(polydot(9, 100), 1), (rbfdot(0.01), 1e15), ("vanilladot", 1e18), ("tanhdot", 1e9)],
)
def test_hard_problems_stop_and_say_so(kernel, C):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = softCompareQP(judged(150, noise=2), kernel, C)
    assert fit.convergence.converged != any("at its limit" in str(w.message) for w in caught)


def test_an_overflowing_kernel_is_an_error():
    with pytest.raises(ValueError, match="overflows"):
        softCompareQP(judged(), polydot(200, 1000))


def test_zero_weight_is_absence():
    pairs = judged()
    fit = softCompareQP(pairs, weights=np.arange(120) >= 20)
    assert np.array_equal(fit.rank(pairs.Xi), softCompareQP(pairs[20:]).rank(pairs.Xi))
    assert fit.sv.row.min() >= 20


def tables(pairs):
    return [
        pd.DataFrame(
            {"a": x[:, 0], "b": x[:, 1], "side": pd.Categorical(np.where(x[:, 2] > 0, "l", "r"))}
        )
        for x in (pairs.Xi, pairs.Xip)
    ]


def test_tables_as_people_have_them(tmp_path):
    (Xi, Xip), y = tables(judged()), judged().yi
    fit = softCompareQP({"Xi": Xi, "Xip": Xip, "yi": y})
    index = np.random.default_rng(0).permutation(120)
    untidy = Xip[["side", "b", "a"]].assign(note="x").astype({"a": "Float64"}).set_axis(index)
    for pairs in (
        Pairs(Xi.set_axis(index), untidy, pd.Series(y * 1.0, index=index)),
        Pairs(pl.from_pandas(Xi), pl.from_pandas(untidy), pl.Series(y)),
    ):
        assert np.array_equal(softCompareQP(pairs).rank(untidy), fit.rank(Xip))
    assert fit.rank(Xip.iloc[3]) == pytest.approx(fit.rank(Xip)[3])
    fit.save(tmp_path / "fit")
    for copy in (CompareFit.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        assert np.array_equal(copy.rank(untidy), fit.rank(Xip))
        assert copy.convergence == fit.convergence and np.array_equal(copy.sv.Xi, fit.sv.Xi)
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        fit.rank(Xi.drop(columns="b"))
    with pytest.raises(ValueError, match="different orders"):
        Pairs(Xi, untidy, y)


def test_a_function_kernel_is_named_again_at_loading(tmp_path):
    pairs, kernel = judged(), lambda X, Z: (X @ Z.T + 1) ** 2
    softCompareQP(pairs, kernel, tol=1e-8).save(tmp_path / "fit")
    expected = softCompareQP(pairs, polydot(2), tol=1e-8).rank(pairs.Xi)
    assert np.allclose(CompareFit.load(tmp_path / "fit", kernel).rank(pairs.Xi), expected)
    with pytest.raises(ValueError, match="fitted with a function"):
        CompareFit.load(tmp_path / "fit")


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: softCompareQP(judged(), c=1), "unexpected keyword"),
        (lambda: softCompareQP(judged(), "rbf"), "expected one of"),
        (lambda: softCompareQP(judged(), C=0), "C is 0"),
        (lambda: rbfdot(gamma=1), "unexpected keyword"),
        (lambda: Pairs([0, 1], [1, 2], [0, 2]), "yi has 2 at row 1"),
        (lambda: Pairs([0, 1], [1, 2], [True, False]), "booleans"),
        (lambda: Pairs([0, 1], [1, 2], [0, 1], [1, -1]), "weights has -1 at row 1"),
        (lambda: Pairs.from_items([0, 1], [0], [-1], [1]), "ip has -1 at row 0"),
        (lambda: Pairs.from_ratings(np.zeros(10**5), np.zeros(10**5)), "num_pairs"),
        (lambda: CompareSVM("vanilladot", sigma=1).fit(np.eye(2), [0, 1]), "no parameter sigma"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_cross_validation_equals_scikit_learns():
    pairs, folds = judged(150), np.arange(150) % 3
    table = compare.select_model(pairs, rbfdot(0.2), [0.5, 5], folds=folds, tol=1e-8).table
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(3)]
    for C in (0.5, 5):
        estimator = clone(CompareSVM(C=C, sigma=0.2, tol=1e-8))
        scores = cross_val_score(estimator, np.hstack([pairs.Xi, pairs.Xip]), pairs.yi, cv=splits)
        np.testing.assert_allclose(table[table.C == C].error, 1 - scores)
