"""A dataset keeps missing features as NaN, and nothing else may be missing."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from sklearn.ensemble import RandomForestRegressor

from epo_nb.compare import Pairs
from epo_nb.core.schema import Schema
from epo_nb.data import DecisionDataset
from epo_nb.data.predictions import features_for
from epo_nb.metrics import regret
from epo_nb.solvers import TopK

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NAN = np.nan
SOLVER = TopK(2, 1)
COSTS = np.array([[1.0, 2], [2, 1], [3, 1]])
TABLE = pd.DataFrame({"n": [1, NAN, 0], "k": pd.Categorical(["u", "v", None])})
ENCODED = [[1, 1, 0], [NAN, 0, 1], [0, NAN, NAN]]
same = np.testing.assert_array_equal


@pytest.mark.parametrize(
    "feats",
    [
        TABLE,
        *(TABLE.astype({"n": kind}) for kind in ("Int64", "Float32", "boolean", "int64[pyarrow]")),
        *(TABLE.assign(n=np.array([1, gap, 0], object)) for gap in (None, NAN, pd.NA)),
        *(
            pl.DataFrame({"n": [1, None, 0], "k": ["u", "v", None]}).cast({"n": n, "k": k})
            for n, k in [(pl.Int64, pl.Categorical), (pl.Boolean, pl.Enum(["v", "u"]))]
        ),
        [[1, 1, 0], [None, 0, 1], [0, pd.NA, NAN]],
        torch.tensor(ENCODED),
        np.ma.masked_equal(np.nan_to_num(ENCODED, nan=-9), -9),
    ],
)
def test_every_spelling_of_a_gap(feats, tmp_path):
    dataset = DecisionDataset(SOLVER, feats, COSTS)
    same(dataset.feats, ENCODED)
    dataset.save(tmp_path / "dataset")
    same(DecisionDataset.load(tmp_path / "dataset", SOLVER).feats, ENCODED)


def test_what_is_still_refused():
    for feats, message in [
        (TABLE.assign(n=[NAN, -np.inf, 0]), "-inf at row 1, column 'n'"),
        ([[NAN], [np.inf], [0]], "inf at row 1"),
        ([[NAN], [-1e300], [0]], "float32 has inf at row 1"),
        (TABLE.assign(n=[1e9, NAN, 1e9 + 1]), "'n' varies too little"),
    ]:
        with pytest.raises(ValueError, match=message):
            DecisionDataset(SOLVER, feats, COSTS)
    for name in ("costs", "solutions"):
        with pytest.raises(ValueError, match=f"{name} has nan at row 2"):
            DecisionDataset(SOLVER, TABLE, **{name: [[1, 0], [0, 1], [1, None]]})
    with pytest.raises(ValueError, match="'w' at row 1"):
        unknown = TABLE.assign(k=[None, "w", "u"])
        Schema.learn(TABLE, "feats").encode(unknown, "feats", allow_missing=True)
    for items in (TABLE[["n"]], TABLE[["k"]], ENCODED):
        with pytest.raises(ValueError, match="nan at row"):
            Pairs(items, items, [1, 0, -1])


def test_gaps_survive_another_order_of_columns_and_other_levels():
    trained_on = Schema.learn(TABLE, "feats")
    same(features_for(DecisionDataset(SOLVER, TABLE[["k", "n"]], COSTS), trained_on), ENCODED)
    for nothing in (None, NAN, pd.NA, pd.Categorical([None] * 3)):
        dataset = DecisionDataset(SOLVER, TABLE[["k", "n"]].assign(k=nothing), COSTS)
        same(features_for(dataset, trained_on), [[1, NAN, NAN], [NAN] * 3, [0, NAN, NAN]])
        dataset = DecisionDataset(SOLVER, TABLE[["k", "n"]].assign(n=nothing), COSTS)
        same(features_for(dataset, trained_on), [[NAN, 1, 0], [NAN, 0, 1], [NAN] * 3])


def test_regret_names_the_missing_feature():
    dataset = DecisionDataset(SOLVER, TABLE, COSTS)
    with pytest.raises(ValueError, match="row 1, in which the feature 'n' is missing"):
        regret(torch.nn.Linear(3, 2), dataset)
    items = DecisionDataset(SOLVER, np.array(ENCODED)[:, 1:, None], COSTS)
    with pytest.raises(ValueError, match="row 2, .* is missing"):
        regret(torch.nn.Linear(1, 1), items)


def test_models_that_take_gaps_are_given_them():
    class Filling(torch.nn.Module):
        def forward(self, x):
            return x[:, 1:].nan_to_num()

    assert regret(Filling(), DecisionDataset(SOLVER, TABLE, COSTS), "sum") == 2
    forest = RandomForestRegressor(1, bootstrap=False, random_state=0).fit(TABLE[["n"]], COSTS)
    assert regret(forest, DecisionDataset(SOLVER, TABLE, COSTS)) == 0
