"""scikit-learn's own checks of an estimator, and the LightGBM objective as a part of a model."""

import pickle

import cloudpickle
import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from epo_nb import data, func, integrations, solvers
from epo_nb.compare import CompareSVM, Pairs, estimator

CANNOT_APPLY = {
    "check_classifiers_classes": "the classes are -1, 0 and 1, and never words",
    "check_classifiers_train": "its blobs have no order, and a tie must lie between the others",
    "check_supervised_y_2d": "one column of a table is a usual way to give labels, so no warning",
}


@parametrize_with_checks([integrations.PerItem(Ridge())])
def test_per_item(estimator, check):
    check(estimator)


@pytest.fixture
def any_data_as_pairs(monkeypatch):
    """The checks feed any number of columns and the classes 0 to 3, which are no pairs.

    So each row is compared with the origin, and the classes 2 and 3 stand for -1 and 0.
    """

    def relabelled(first, second, labels, weights):
        labels = np.asarray(labels)
        return Pairs(first, second, np.select([labels == 2, labels == 3], [-1, 0], labels), weights)

    monkeypatch.setattr(estimator, "_halves", lambda X: (np.zeros(np.shape(X)), X))
    monkeypatch.setattr(estimator, "Pairs", relabelled)


@pytest.mark.filterwarnings("ignore:nothing was learned")
@parametrize_with_checks([CompareSVM()], expected_failed_checks=lambda _: CANNOT_APPLY)
def test_compare_svm(estimator, check, any_data_as_pairs):
    check(estimator)


def test_what_the_estimators_saw():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((30, 4)), columns=["Xi.a", "Xi.b", "Xip.a", "Xip.b"])
    labels = np.resize([-1, 0, 1], 30)
    for model in (CompareSVM(), integrations.PerItem(Ridge())):
        with pytest.raises(NotFittedError):
            model.predict(table)
        expected = model.fit(table, labels).predict(table)
        assert model.n_features_in_ == 4 and list(model.feature_names_in_) == list(table)
        assert np.array_equal(model.predict(table.iloc[:, ::-1]), expected)
        assert not hasattr(model.fit(table.to_numpy(), labels), "feature_names_in_")
        with pytest.raises(ValueError, match="expecting 4 features"):
            model.predict(np.ones((3, 2)))


@pytest.fixture
def items():
    x = np.random.default_rng(0).normal(size=(200, 6, 2))
    values = 3 + x[..., 0]
    values[100:] = 3 - x[100:, :, 0]  # the second half contradicts the first
    return data.DecisionDataset(solvers.TopK(6, 2), x, values)


def boost(interface, objective, items, weights=None):
    rows, labels = integrations.to_rows(items.feats, 6), items.costs.numpy().ravel()
    settings = {"objective": objective, "verbose": -1, "n_jobs": 1}
    if interface == "train":
        return lightgbm.train(settings, lightgbm.Dataset(rows, labels, weight=weights), 10)
    return lightgbm.LGBMRegressor(n_estimators=10, **settings).fit(rows, labels, weights)


@pytest.mark.parametrize("interface", ["train", "regressor"])
@pytest.mark.parametrize("half", [0, 1])
def test_boosting_learns_the_half_that_is_weighted(interface, half, items):
    objective = integrations.lightgbm_objective(func.SPOPlus, items)
    model = boost(interface, objective, items, np.where(np.arange(1200) // 600 == half, 1, 1e-3))
    low, high = model.predict([[-1.5, 0], [1.5, 0]])
    assert np.sign(high - low) == (-1) ** half


def test_a_pickled_model_predicts_and_holds_no_data(items):
    sent = cloudpickle.loads(cloudpickle.dumps(integrations.lightgbm_objective(func.CMAP, items)))
    model = boost("regressor", sent, items)
    stored = pickle.dumps(model)
    assert items.costs.numpy()[0].tobytes() not in stored
    assert pickle.loads(stored).predict([[1, 0]]) == model.predict([[1, 0]])
    with pytest.raises(ValueError, match="pickled model"):
        boost("regressor", pickle.loads(stored).objective, items)
