"""Every sample of format version 1 opens, whole. The samples come with the code that made them."""

import runpy
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from epo_nb import compare, data, func, preferences, solvers, train
from epo_nb.core.files import read_file

DATASETS = ["grid", "knapsack", "quadratic", "linear"]
OTHERS = ["checkpoint", "comparison", "interview", "trained"]


@pytest.fixture(scope="module")
def v1(shared):
    folder = shared / "reference" / "stored-v1"
    made = runpy.run_path(str(folder / "makers.py"))
    return SimpleNamespace(**made, folder=folder, expected=np.load(folder / "expected.npz"))


def test_no_sample_is_left_out(v1):
    stems = {path.stem for path in v1.folder.glob("*.safetensors")}
    assert stems == {*OTHERS, *(f"dataset-{name}" for name in DATASETS)}


@pytest.mark.parametrize("name", DATASETS)
def test_datasets(v1, name, tmp_path):
    solver = getattr(v1, name)()
    first = data.DecisionDataset.load(v1.folder / f"dataset-{name}.safetensors", solver)
    first.save(tmp_path / "again")
    for dataset in (first, data.DecisionDataset.load(tmp_path / "again", solver)):
        assert np.array_equal(dataset.sols, v1.expected[f"solutions {name}"])
        assert np.array_equal(dataset.exact_costs, v1.COSTS)
        assert dataset.index.equals(v1.COSTS.index) and dataset.cost_names == list(v1.COSTS)
        assert dataset.schema.feature_names == ["rain", "day=rest", "day=work"]


def test_a_program_is_known_by_its_old_fingerprint(v1):
    path = v1.folder / "dataset-linear.safetensors"
    solver, stored = v1.linear(), read_file(path, "dataset")[1]["problem"]["fingerprint"]
    assert stored in (solver.fingerprint, *solver.version_1_fingerprints)
    roomier = solvers.LinearProgram(np.ones((1, 12)), [4], bounds=(0, 1), sense="max")
    with pytest.raises(ValueError, match="another problem"):
        data.DecisionDataset.load(path, roomier)


def test_labelling_goes_on_without_solving(v1, tmp_path, monkeypatch):
    shutil.copytree(v1.folder / "labelling", tmp_path / "job", copy_function=shutil.copyfile)
    monkeypatch.setattr(solvers.ShortestPath, "minimize", None)
    dataset = data.DecisionDataset(v1.grid(), v1.FEATURES, v1.COSTS, progress=tmp_path / "job")
    assert np.array_equal(dataset.sols, v1.expected["solutions grid"])


def test_trained_model_and_checkpoint(v1, tmp_path):
    shutil.copyfile(v1.folder / "checkpoint.safetensors", tmp_path / "run")
    dataset = data.DecisionDataset(v1.grid(), v1.FEATURES, v1.COSTS)
    with pytest.raises(ValueError, match="open it with Trained.load"):
        train.fit(v1.network(), dataset, epochs=5, checkpoint=tmp_path / "run")
    for path, feats in (
        (v1.folder / "trained.safetensors", v1.FEATURES),
        (tmp_path / "run", dataset.feats),
    ):
        train.Trained.load(path, v1.network(), v1.grid()).save(tmp_path / "again")
        trained = train.Trained.load(tmp_path / "again", v1.network(), v1.grid())
        predicted = trained.predict(feats)
        np.testing.assert_allclose(predicted, v1.expected["predicted"], atol=1e-5)
        assert len(trained.history) == v1.expected["history"]


def test_state_of_a_loss(v1):
    loss = func.CMAP(v1.grid(), pool=np.ones((1, 12)))
    loss.load_state_dict(torch.load(v1.folder / "loss-state.pt", weights_only=True))
    assert np.array_equal(loss.pool.solutions, v1.expected["pool"])
    assert loss.solver_calls == len(v1.COSTS)


def test_comparison_fit(v1):
    fit = compare.CompareFit.load(v1.folder / "comparison.safetensors")
    np.testing.assert_allclose(fit.rank(v1.ITEMS), v1.expected["ranks"], atol=1e-9)


def test_interview(v1):
    pairs = preferences.Interview.load(v1.folder / "interview.safetensors", v1.knapsack()).pairs
    assert np.array_equal(pairs.Xi, v1.expected["asked"])
    assert np.array_equal(pairs.yi, v1.expected["answers"])
