"""`fit` takes the modules, regressors and optimizers that people bring, and stores the result."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from torch import nn

from epo_nb import data, func, solvers
from epo_nb.data import DecisionDataset
from epo_nb.metrics import regret
from epo_nb.train import Trained, fit

GRID = solvers.ShortestPath.grid(3, 3)
X, C = data.shortest_path(400, 3, (3, 3), deg=2, noise_width=0.1)
X = 30 * X + 100
SEEN, TEST = DecisionDataset(GRID, X[:200], C[:200]), DecisionDataset(GRID, X[200:], C[200:])
NO_MODEL = regret(np.tile(C[:200].mean(axis=0), (200, 1)), TEST)
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def network():
    return nn.Sequential(nn.Linear(3, 16), nn.ReLU(), nn.Linear(16, 12))


class Mixing(nn.Module):
    def __init__(self, layout):
        super().__init__()
        self.layer = nn.Linear(3, 12)
        self.register_buffer("graph", torch.eye(12).to_sparse(layout=layout))

    def forward(self, x):
        return (self.graph @ self.layer(x).T).T


class Counting(nn.Linear):
    steps = 0

    def forward(self, x):
        self.steps += self.training
        return super().forward(x)

    def get_extra_state(self):
        return {"steps": self.steps, "name": "counting", "seen": [np.ones(2)]}

    def set_extra_state(self, state):
        self.steps = state["steps"]


MODULES = {
    "lazy": lambda: nn.Sequential(nn.LazyLinear(8), nn.LazyBatchNorm1d(), nn.LazyLinear(12)),
    "scripted": lambda: torch.jit.script(network()),
    "traced": lambda: torch.jit.trace(network(), torch.zeros(2, 3)),
    "weight norm": lambda: nn.utils.parametrizations.weight_norm(nn.Linear(3, 12)),
    "old weight norm": lambda: nn.utils.weight_norm(nn.Linear(3, 12)),
    "coo": lambda: Mixing(torch.sparse_coo),
    "csr": lambda: Mixing(torch.sparse_csr),
    "extra state": lambda: Counting(3, 12),
    "float64": lambda: network().double(),
}


@pytest.mark.parametrize("name", MODULES)
def test_unusual_modules_train_and_load(name, tmp_path):
    build = MODULES[name]
    trained = fit(build(), SEEN, "mse", epochs=25, lr=0.05, checkpoint=tmp_path / "run")
    assert regret(trained, TEST) < NO_MODEL / 5
    trained.save(tmp_path / "model")
    for file in ("model", "run"):
        loaded = Trained.load(tmp_path / file, build(), GRID)
        np.testing.assert_allclose(loaded.predict(X), trained.predict(X), rtol=1e-6)
        assert len(loaded.history) == len(trained.history)
    if name == "extra state":
        assert loaded.predictor.model.steps == trained.predictor.model.steps > 0


@pytest.mark.parametrize("build", [lambda: nn.Linear(3, 12), network, lambda: "auto"])
def test_the_predictor_exports_for_any_batch_size(build):
    predictor, batch = fit(build(), SEEN).predictor, ({0: torch.export.Dim("batch")},)
    exported = torch.export.export(predictor, (SEEN.feats[:4],), dynamic_shapes=batch).module()
    torch.testing.assert_close(exported(TEST.feats), predictor(TEST.feats))


@pytest.mark.parametrize(
    "options", [{}, {"warm_start": False}, {"loss": "mse"}, {"loss": func.NCE}]
)
def test_weights_that_were_trained_in_raw_units_are_not_spoilt(options):
    line, model = (
        LinearRegression().fit(X[:200], C[:200]),
        nn.Sequential(nn.Linear(3, 12), nn.LeakyReLU()),
    )
    model[0].load_state_dict(
        {"weight": torch.tensor(line.coef_), "bias": torch.tensor(line.intercept_)}
    )
    few = SEEN.take(slice(10))
    assert regret(fit(model, few, validation=TEST, epochs=2, **options), TEST) < 1.1 * regret(
        model, TEST
    )


def test_a_frozen_first_layer_sees_raw_features():
    model = network()
    model[0].requires_grad_(False)
    predictor = fit(model, SEEN, epochs=1).predictor
    assert torch.equal(predictor.standardized(SEEN.feats), SEEN.feats)
    assert torch.equal(predictor.model[0].weight, model[0].weight)


def test_an_earlier_predictor_refuses_other_columns():
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    first = fit(nn.Linear(3, 12), DecisionDataset(GRID, table, C), "mse")
    with pytest.raises(ValueError, match="was trained on the features"):
        fit(first.predictor, DecisionDataset(GRID, table[["b", "a", "c"]], C))


@pytest.mark.parametrize(
    "optimizer",
    [partial(torch.optim.SGD, lr=0.5, momentum=0.9), partial(torch.optim.LBFGS, max_iter=3)],
)
def test_an_optimizer_of_ones_own(optimizer, tmp_path):
    options = {
        "optimizer": optimizer,
        "epochs": 15,
        "batch_size": 200,
        "checkpoint": tmp_path / "run",
    }
    assert regret(fit(network(), SEEN, "mse", **options), TEST) < NO_MODEL / 3


def test_weight_decay_shrinks_the_weights():
    model = network()
    free, decayed = (fit(model, SEEN, "mse", epochs=10, weight_decay=decay) for decay in (0, 5))
    assert decayed.predictor.model[0].weight.norm() < free.predictor.model[0].weight.norm() / 2


def test_a_regressor_gives_what_it_gives_alone(tmp_path):
    weights, regressor = np.random.default_rng(0).random(200), LinearRegression()
    trained = fit(regressor, SEEN, weights=weights)
    alone = LinearRegression().fit(X[:200].astype(float), C[:200], weights)
    np.testing.assert_allclose(trained.predict(X), alone.predict(X), atol=1e-4)
    assert not hasattr(regressor, "coef_")
    assert np.array_equal(pickle.loads(pickle.dumps(trained)).decide(X), trained.decide(X))
    with pytest.raises(TypeError, match="LinearRegression can only be stored as a pickle"):
        trained.save(tmp_path / "model")


def test_a_regressor_with_one_output_and_features_for_each_item():
    x = np.random.default_rng(0).normal(size=(200, 12, 2))
    dataset = DecisionDataset(GRID, np.where(x > 2, np.nan, x), 1 + x[..., 0] ** 2)
    assert regret(fit(HistGradientBoostingRegressor(max_iter=30), dataset), dataset) < 0.02


def test_a_pipeline_picks_columns_by_name():
    table = pd.DataFrame({"noise": pd.Categorical(["a", "b"] * 25), "size": np.linspace(1, 9, 50)})
    costs = np.log(table[["size"]].to_numpy()) * [1, -1]
    logs = make_column_transformer(
        (FunctionTransformer(np.log), ["size"]), (OneHotEncoder(), ["noise"])
    )
    trained = fit(
        make_pipeline(logs, LinearRegression()), DecisionDataset(solvers.TopK(2, 1), table, costs)
    )
    np.testing.assert_allclose(trained.predict(table[["size", "noise"]]), costs, atol=1e-5)


@pytest.mark.parametrize(
    "model, options, message",
    [
        ("best", {}, "expected 'auto', a torch module or"),
        (LinearRegression, {}, "expected 'auto', a torch module or"),
        ("auto", {"epochs": 3}, "epochs= cannot be used without a torch module"),
        (LinearRegression(), {"loss": func.SPOPlus}, "loss= cannot be used"),
        (KNeighborsRegressor(), {"weights": np.arange(200)}, "takes no sample_weight"),
        (
            network(),
            {"optimizer": torch.optim.SGD(network().parameters())},
            "function of the parameters",
        ),
        (
            network(),
            {"optimizer": torch.optim.SGD, "lr": 0.1},
            "lr= cannot be used with optimizer=",
        ),
        (network(), {"weights": np.ones(3)}, "one for each instance"),
        (network(), {"weights": -np.ones(200)}, "expected at least 0"),
        (network(), {"weights": np.zeros(200)}, "not all 0"),
        (network(), {"split": "last"}, "'random', 'time'"),
        (network().requires_grad_(False), {}, "parameters to train"),
    ],
)
def test_mistakes_are_named(model, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(model, SEEN, **options)
