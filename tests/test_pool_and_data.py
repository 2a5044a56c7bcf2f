"""The pool against plain tensors, and the faults that datasets and regret must not have."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import PACKED, PROBLEMS
from torch.utils.data import DataLoader, Subset, random_split

from epo_nb import data, func, solvers
from epo_nb.data import DecisionDataset
from epo_nb.metrics import regret
from epo_nb.pool import SolutionPool

GRID = solvers.ShortestPath.grid(3, 3)
X, C = data.shortest_path(40, 2, (3, 3), deg=4, noise_width=0.5)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6), st.sampled_from([3, 12, 60]), st.sampled_from([0.05, 0.9]))
def test_the_pool_agrees_with_dense_tensors(seed, width, density):
    rng = np.random.default_rng(seed)
    rows = rng.choice([1, 1, -2, 0.25], (400, width)) * (rng.random((400, width)) < density)
    pool, queries = SolutionPool(rows[:5]), torch.tensor(rng.normal(size=(6, width)))
    for batch in np.array_split(rows, 3):
        pool.add(batch)
        dense = pool.solutions.double()
        torch.testing.assert_close(pool.variance(queries), (queries @ dense.T).var(1, correction=0))
    assert len(pool) == len(np.unique(rows + 0.0, axis=0))
    torch.testing.assert_close(pool.mean(queries), dense.mean(dim=0))
    assert torch.equal(pool.best(queries), dense[(queries @ dense.T).argmin(dim=1)])
    assert torch.autograd.gradcheck(
        lambda q: pool.scores(q).square().sum(), queries[:1].requires_grad_()
    )


def test_a_continuous_pool_is_capped_and_resumes_exactly():
    solver, rng = solvers.Portfolio(np.eye(6)), torch.Generator().manual_seed(0)
    seeds, batches = np.full((1, 6), 1 / 6), torch.randn(60, 16, 6, generator=rng)
    loss, resumed = (func.NCE(solver, pool=SolutionPool(seeds, max_bytes=5000)) for _ in range(2))
    for batch in batches[:30]:
        loss(batch, batch)
    resumed.load_state_dict(loss.state_dict())
    assert [loss(b, b).item() for b in batches[30:]] == [resumed(b, b).item() for b in batches[30:]]
    assert loss.pool.nbytes <= 5000 and np.allclose(loss.pool.solutions[0], 1 / 6)


def test_low_precision_never_rounds_the_pool():
    solver = solvers.Portfolio(np.eye(3), gamma=1.5)
    loss, pred = func.CMAP(solver, pool=[[1 / 3] * 3]), torch.tensor([[1.0, 2.0, 4.0]])
    loss.bfloat16()(pred.bfloat16(), torch.full((1, 3), 1 / 3).bfloat16())
    expected = np.float32([[1 / 3] * 3, solver.solve(pred[0])[0]])
    assert np.array_equal(loss.pool.solutions, expected)


def test_negative_predictions_train_on_a_graph_with_cycles():
    solver, _ = PROBLEMS["cyclic"]()
    costs = np.random.default_rng(0).random((8, solver.num_cost))
    dataset = DecisionDataset(solver, costs, costs)
    assert func.CMAP(solver, dataset=dataset)(-dataset.costs, dataset.sols) > 0
    with pytest.raises(ValueError, match="positive predictor"):
        regret(-costs, dataset)


def test_auto_stops_solving_once_the_pool_is_complete():
    dataset = DecisionDataset(GRID, X, C)
    loss = func.CMAP(GRID, solve_ratio="auto", dataset=dataset.take([0]), seed=0)
    for batch in torch.randn(300, 8, 12, generator=torch.Generator().manual_seed(0)):
        loss(batch, dataset.sols[:8])
    assert len(loss.pool) == 6 and loss.solver_calls < 0.1 * 300 * 8


def test_subsets_loaders_and_copies():
    dataset = DecisionDataset(GRID, X, C)
    part, _ = random_split(dataset, [30, 10], torch.Generator().manual_seed(0))
    nested, rows = Subset(part, [4, 2]), [part.indices[4], part.indices[2]]
    x, c, w, z = next(iter(DataLoader(nested, batch_size=2)))
    assert np.array_equal(c, C[rows]) and z.shape == (2, 1)
    assert torch.equal(func.NCE(GRID, dataset=nested).pool.solutions[0], w[0])
    for twin in (copy.deepcopy(dataset), pickle.loads(pickle.dumps(dataset))):
        assert regret(C[::-1], twin) == regret(C[::-1], dataset) > 0


def test_tables_as_people_have_them():
    clean = pd.DataFrame({"a": [1.0, 0, 1], "b": [3.0, 4, 5], "k": pd.Categorical(["u", "v", "u"])})
    expected = DecisionDataset(GRID, clean, C[:3]).feats
    nullable = clean.astype({"a": "boolean", "b": "Int64"}).set_axis([7, 2, 5])
    polars = pl.DataFrame({"a": [True, False, True], "b": [3, 4, 5], "k": ["u", "v", "u"]})
    for table in (nullable, polars.cast({"k": pl.Categorical})):
        assert torch.equal(DecisionDataset(GRID, table, pl.DataFrame(C[:3])).feats, expected)
    with pytest.raises(ValueError, match="row 1, column 'b'"):
        DecisionDataset(GRID, nullable.assign(b=[1, np.inf, 2]), C[:3])
    with pytest.raises(ValueError, match="different orders"):
        DecisionDataset(GRID, nullable, pd.DataFrame(C[:3], index=[2, 5, 7]))


def test_regret_is_exact_under_a_large_offset():
    values = 1e9 + np.array([[0.0, 1.0, 3.0]])
    assert regret([[0, 1, 0]], DecisionDataset(solvers.TopK(3, 1), [[0]], values), "sum") == 2


def test_wrong_labels_are_an_error():
    wrong = DecisionDataset(GRID, X, C, solutions=GRID.solve(-C)[0])
    with pytest.raises(ValueError, match="row 0 has a regret of -"):
        regret(C, wrong)
    with pytest.raises(ValueError, match="only decisions"):
        regret(C, DecisionDataset(GRID, X, solutions=wrong.sols))


@pytest.mark.parametrize("name", ["milp max", "milp min", "function"])
def test_worst_ties_match_enumeration(name):
    (solver, _), rng = PROBLEMS[name](), np.random.default_rng(0)
    costs, pred = rng.normal(size=(15, 10)), rng.integers(-1, 2, (15, 10))
    pred[0] = 0
    true, predicted = solver.sign * costs @ PACKED.T, solver.sign * pred @ PACKED.T
    worst = np.where(predicted == predicted.min(1, keepdims=True), true, -np.inf).max(axis=1)
    ours = regret(pred, DecisionDataset(solver, costs, costs), "none", ties="worst")
    np.testing.assert_allclose(ours, worst - true.min(axis=1), atol=1e-9)


def test_stored_datasets(tmp_path, monkeypatch):
    dataset, path = DecisionDataset(GRID, X, C.astype(float) + 1e-9), tmp_path / "dataset"
    dataset.save(path)
    stored = DecisionDataset.load(path, GRID)
    torch.testing.assert_close(stored[:], dataset[:], rtol=0, atol=0)
    assert np.array_equal(stored.exact_costs, dataset.exact_costs)
    with pytest.raises(ValueError, match="another problem"):
        DecisionDataset.load(path, solvers.TopK(12, 4, "min"))
    whole = path.read_bytes()
    for size in (0, 5, 100, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="truncated"):
            DecisionDataset.load(path, GRID)
    path.write_bytes(whole.replace(b'"version":"2"', b'"version":"3"'))
    with pytest.raises(ValueError, match="format version 3.*upgrade"):
        DecisionDataset.load(path, GRID)


def test_a_loader_stands_for_the_rows_that_it_samples():
    dataset = DecisionDataset(GRID, X, C)
    for options in (
        {"sampler": [5, 2]},
        {"sampler": np.array([5, 2])},
        {"batch_sampler": [[5], [2]]},
    ):
        assert regret(C[[5, 2]], DataLoader(dataset, **options), "none").tolist() == [0, 0]


def test_a_subclass_may_change_its_rows():
    class Doubled(DecisionDataset):
        def __getitem__(self, index):
            x, *labels = super().__getitem__(index)
            return 2 * x, *labels

    assert np.allclose(next(iter(DataLoader(Doubled(GRID, X, C).take(slice(4)), 4)))[0], 2 * X[:4])


def test_regret_runs_the_whole_model():
    model, dataset = torch.nn.Sequential(), DecisionDataset(GRID, C, C)
    model.encoder, model.predictor = torch.nn.Linear(12, 12), torch.nn.Identity()
    assert regret(model, dataset) == regret(model(dataset.feats), dataset) > 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exact_costs_survive_a_move_to_shared_memory(dtype):
    """A DataLoader makes that move when it spawns its workers, and frees the old memory."""
    costs = np.random.default_rng(0).random((50, 6)).astype(dtype)
    kind = torch.from_numpy(costs).dtype
    dataset = DecisionDataset(solvers.TopK(6, 2), costs, costs, dtype=kind)
    dataset.costs.share_memory_()
    litter = [torch.full(costs.shape, -1, dtype=kind) for _ in range(100)]
    assert np.array_equal(dataset.exact_costs, costs)
    del litter


def test_axes_of_length_one_may_stand_anywhere_in_a_prediction():
    maps = np.random.default_rng(0).random((5, 2, 3))
    dataset = DecisionDataset(solvers.CellPath(2, 3), maps[:, None], maps)
    convolution = torch.nn.Conv2d(1, 1, 1)
    output = convolution(dataset.feats).detach().abs()
    loss = func.CMAP(dataset.solver, dataset=dataset)
    assert loss(output, dataset.sols) == loss(output.flatten(1), dataset.sols)
    assert regret(torch.nn.Identity(), dataset) == regret(maps[..., None], dataset) == 0
    for transposed in (output.mT, output.permute(0, 3, 1, 2)):
        with pytest.raises(ValueError, match=r"expected \(rows, 6\)"):
            regret(transposed, dataset)
