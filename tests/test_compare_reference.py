"""softCompareQP against recorded fits and the edge cases where the R package goes wrong."""

import csv
import json

import numpy as np
import pandas as pd
import pytest

from epo_nb import compare
from epo_nb.compare import FpFnInv, Pairs, rbfdot, softCompareQP


@pytest.fixture
def folder(shared):
    return shared / "reference" / "compare"


def kernel_of(record):
    return getattr(compare, record["kernel"])(**(record["params"] or {}))


def test_kernel_matrices(folder):
    recorded = json.loads((folder / "kernel_matrices.json").read_text())
    assert len({record["kernel"] for record in recorded["kernels"]}) == 8
    for record in recorded["kernels"]:
        found = kernel_of(record)(recorded["points"])
        np.testing.assert_allclose(found, record["matrix"], atol=1e-7, err_msg=record["kernel"])


@pytest.mark.parametrize("solver", ["auto", "scs"])
def test_recorded_fits(folder, solver):
    table = pd.read_csv(folder / "not.csv")
    everything = Pairs.from_table(table)
    records = [r for r in json.loads((folder / "fits.json").read_text()) if r["psd"]]
    assert len(records) == 16
    for record in records if solver == "auto" else records[:6]:
        train = everything[table.fold <= 2] if "train" in record["trained_on"] else everything
        fit = softCompareQP(train, kernel_of(record), record["C"], 1e-8, solver=solver)
        grid = pd.read_csv(folder / f"{record['id']}_grid.csv")
        scaled = (grid[["distance", "angle"]] - fit.center) / fit.scale
        np.testing.assert_allclose(fit.rank(grid), grid["rank"], atol=1e-4, err_msg=record["id"])
        np.testing.assert_allclose(fit.rank_scaled(scaled), grid["rank"], atol=1e-4)
        np.testing.assert_allclose(fit.svm_f(scaled), grid["svm_f"], atol=1e-4)
        assert fit.intercept == pytest.approx(-record["b"], abs=1e-5)
        assert fit.convergence.objective == pytest.approx(record["dual_objective"], rel=1e-6)
        predicted = pd.read_csv(folder / f"{record['id']}_pred.csv")
        assert np.array_equal(fit.predict(everything), predicted.pred)


def test_separable_data_have_a_hard_margin(folder):
    pairs = Pairs.from_table(pd.read_csv(folder / "separable.csv"))
    lp, qp = compare.hardCompareLP(pairs), compare.hardCompareQP(pairs)
    assert 0 < qp.margin <= lp.margin + 1e-7
    for fit in (lp, qp):
        gain = (pairs.Xip - pairs.Xi) @ fit.weight
        slack = np.where(pairs.yi == 0, 1 - abs(gain), pairs.yi * gain - 1)
        assert slack.min() == pytest.approx(fit.margin, abs=1e-6)
    noisy = Pairs.from_table(pd.read_csv(folder / "not.csv"))
    assert compare.hardCompareLP(noisy).margin < 0
    with pytest.raises(ValueError, match="not linearly separable"):
        compare.hardCompareQP(noisy)


@pytest.fixture
def edge(shared):
    def fit(name, kernel="vanilladot", C=1.0, tol=1e-8):
        path = shared / "reference" / "compare-edge" / f"{name}.csv"
        header = next(csv.reader(path.read_text().splitlines()))  # pandas would rename repeats
        pairs = Pairs.from_table(pd.read_csv(path).set_axis(header, axis="columns"))
        model = softCompareQP(pairs, kernel, C, tol)
        return model, FpFnInv(pairs.yi, model.predict(pairs))

    return fit


@pytest.mark.parametrize(
    "name, kernel, C, b, errors",
    [
        ("baseline_small", "vanilladot", 1, 1.684, 0),
        ("shrinking_l1", rbfdot(0.25), 1000, 3.340, 4),
        ("swapped_columns", "vanilladot", 10, None, 1),
        ("near_constant_column", "rbfdot", 1, 1.017, None),
        ("constant_column", "rbfdot", 1, 1.017, None),
        ("constant_plus_one_feature", "rbfdot", 1, None, None),
        ("one_feature", "vanilladot", 1, 2.640, None),
        ("two_pairs", "vanilladot", 100, 4 / 3, 0),
        ("two_pairs_one_feature", "vanilladot", 100, 2, 0),
        ("duplicate_pairs", "vanilladot", 1, 1.99486, None),
    ],
)
def test_edge_intercepts(edge, name, kernel, C, b, errors):
    fit, found = edge(name, kernel, C)
    assert not fit.calibrated and fit.convergence.converged
    assert b is None or fit.intercept == pytest.approx(-b, abs=1e-3)
    assert errors is None or found.error == errors


@pytest.mark.parametrize("tol", [1e-3, 1e-8])
@pytest.mark.parametrize(
    "name, C, rate",
    [
        ("flip_few_ties", 0.1, 0.03),
        ("flip_football", 0.01, 0.41),
        ("flip_tiny", 0.01, 0),
        ("balanced_tiny_C", 1e-3, 0.04),
        ("balanced_tiny_C", 1e-9, 0.04),
        ("no_ties", 1, 0),
    ],
)
def test_edge_calibration(edge, name, C, rate, tol):
    fit, errors = edge(name, C=C, tol=tol)
    assert fit.calibrated and errors.error_rate == pytest.approx(rate, abs=0.005)


@pytest.mark.parametrize("name", ["b_zero", "contradictory_pairs", "identical_items"])
def test_edge_nothing_learned(edge, name):
    with pytest.warns(UserWarning, match="nothing was learned"):
        fit, errors = edge(name, tol=1e-3)
    assert not fit.weight.any() and errors.error == errors.inequality


@pytest.mark.parametrize(
    "name, message",
    [
        ("only_ties", "only ties"),
        ("one_pair", "one pair"),
        ("na_feature", r"nan at row \d+, column '"),
        ("inf_feature", r"inf at row \d+, column '"),
        ("na_label", r"yi has nan at row"),
        ("different_names", r"Xip lacks the columns \['distance', 'angle'\]"),
        ("duplicate_names", "repeats the columns"),
    ],
)
def test_edge_errors(edge, name, message):
    with pytest.raises(ValueError, match=message):
        edge(name)
