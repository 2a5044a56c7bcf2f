"""Plain regressions as baselines. Each is tuned on validation regret, and refitted on all it saw."""

import itertools

import lightgbm
import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge

from epo_nb.metrics import regret

RIDGES = np.logspace(-2, 5, 8)
LEAVES = {"one model for each cost": (3, 8), "one model for all items": (4, 15, 63)}
BOOSTING = {"learning_rate": 0.05, "min_data_in_leaf": 10, "verbose": -1, "num_threads": 1}
MOST_TREES = 2000
PATIENCE = 30
MOST_CATEGORIES = 255


def links(task):
    """The transforms of the costs that suit the task, each with its inverse."""
    least = task.known().exact_costs.min()
    plain = {"plain": (np.asarray, np.asarray)}
    if least < 0:
        return plain
    return plain | {"log": (np.log, np.exp) if least > 0 else (np.log1p, np.expm1)}


def _rows(dataset):
    """A row for each item, with its number last; or for each instance, if items have no features."""
    x = dataset.feats.numpy().astype(float)
    if x.ndim == 2:
        return x
    return np.column_stack([x.reshape(-1, x.shape[-1]), np.tile(np.arange(x.shape[1]), len(x))])


def _ridge_rows(dataset, knows_items):
    rows = _rows(dataset)
    if dataset.feats.ndim == 2:
        return rows
    if not knows_items:
        return rows[:, :-1]
    which = sparse.eye(dataset.solver.num_cost, format="csr")[rows[:, -1].astype(int)]
    return sparse.hstack([rows[:, :-1], which], format="csr")


def tuned_ridge(task, link):
    """The test regret of ridge regression, with or without an intercept for each item."""
    forward, back = link

    def score(seen, unseen, alpha, knows_items):
        x = _ridge_rows(seen, knows_items)
        model = Ridge(alpha).fit(x, forward(seen.exact_costs).reshape(x.shape[0], -1))
        predicted = back(model.predict(_ridge_rows(unseen, knows_items))).reshape(len(unseen), -1)
        return regret(task.solver.form.clip_costs(predicted), unseen)

    settings = itertools.product(RIDGES, {False, task.train.feats.ndim > 2})
    best = min(settings, key=lambda setting: score(task.train, task.validation, *setting))
    return score(task.known(), task.test, *best)


def _boost(seen, unseen, link, leaves, categorical, rounds=None):
    """The regret on `unseen` and each model's number of trees: given, or found on `unseen`."""
    forward, back = link
    x, new_x = _rows(seen), _rows(unseen)
    y = forward(seen.exact_costs).reshape(len(x), -1)
    options = BOOSTING | {"num_leaves": leaves}
    models = []
    for column, target in enumerate(y.T):
        categories = [x.shape[1] - 1] if categorical else []
        rows = lightgbm.Dataset(x, target.copy(), categorical_feature=categories)
        if rounds:
            models.append(lightgbm.train(options, rows, rounds[column]))
        else:
            held_out = forward(unseen.exact_costs).reshape(len(new_x), -1)[:, column].copy()
            stopping = lightgbm.early_stopping(PATIENCE, verbose=False)
            valid = [rows.create_valid(new_x, held_out)]
            models.append(lightgbm.train(options, rows, MOST_TREES, valid, callbacks=[stopping]))
    predicted = back(np.column_stack([model.predict(new_x) for model in models]))
    costs = seen.solver.form.clip_costs(predicted.reshape(len(unseen), -1))
    return regret(costs, unseen), [model.best_iteration for model in models]


def tuned_lightgbm(task):
    """The test regret of LightGBM over links, sizes of trees and ways to tell it the item."""
    is_shared = task.train.feats.ndim > 2
    leaves = LEAVES["one model for all items" if is_shared else "one model for each cost"]
    categorical = {False, is_shared and task.solver.num_cost <= MOST_CATEGORIES}
    tried = [
        (*_boost(task.train, task.validation, *setting), setting)
        for setting in itertools.product(links(task).values(), leaves, categorical)
    ]
    _, rounds, best = min(tried, key=lambda trial: trial[0])
    return _boost(task.known(), task.test, *best, rounds)[0]
