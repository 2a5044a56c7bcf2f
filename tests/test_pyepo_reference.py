"""Values recorded from PyEPO 2.2.7."""

import json

import numpy as np
import pytest
import torch

from epo_nb import data, func, solvers
from epo_nb.metrics import regret

FILES = ["shortestpath_3x4", "knapsack_10x2", "knapsack_10x2_ties"]
LOSSES = "NCE CMAP ptLTR prLTR lsLTR SPOPlus PG PG_sigma1 PG_two_sides_sigma1 DBB NID".split()


def read(shared, name):
    case = json.loads((shared / "reference" / "pyepo" / f"{name}.json").read_text())
    if "arcs" in case:
        case["solver"] = solvers.ShortestPath.grid(3, 4)
        assert case["solver"].arcs == [tuple(arc) for arc in case["arcs"]]
    elif "weights" in case:
        case["solver"] = solvers.Knapsack(case["weights"], case["capacity"])
    return case


@pytest.mark.parametrize("name", ["shortestpath", "knapsack", "tsp", "portfolio"])
def test_generators(shared, name):
    generate = getattr(data, name.replace("tpath", "t_path"))
    for case in read(shared, "generators")[name]:
        for ours, theirs in zip(generate(**case["args"]), case["outputs"].values(), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("name", LOSSES)
def test_losses(shared, file, name):
    case = read(shared, file)
    expected, rows = case["losses"][name], case["batch_indices"]
    loss = getattr(func, name.split("_")[0])(case["solver"], pool=case["pool"], **expected["args"])
    keys = {"true_cost": "costs", "true_sol": "sols", "true_obj": "objs"}
    labels = {label: torch.tensor(case[keys[label]])[rows] for label in loss.labels}
    pred = torch.tensor(case["pred"], requires_grad=True)
    value = loss(pred, **{k: v for k, v in labels.items() if loss.labels[k]})
    upstream = torch.tensor(case["upstream"]) if "output" in expected else 1
    (value * upstream).sum().backward()
    close = {"rtol": 1e-4, "atol": 1e-4}
    np.testing.assert_allclose(
        value.detach(), np.squeeze(expected.get("loss") or expected["output"]), **close
    )
    np.testing.assert_allclose(pred.grad, expected["grad"], **close)


@pytest.mark.parametrize("file", FILES)
def test_labels_and_regret(shared, file):
    case = read(shared, file)
    dataset = data.DecisionDataset(case["solver"], case["x"], case["costs"])
    expected = case["regret"]
    np.testing.assert_allclose(dataset.objs.ravel(), np.ravel(case["objs"]), rtol=1e-6)
    batch, pred = dataset.take(case["batch_indices"]), np.array(case["pred"])
    for reduction in ("none", "sum", "mean", "normalized"):
        np.testing.assert_allclose(regret(pred, batch, reduction), expected[reduction], atol=1e-4)
    for key, costs in (("", pred), ("zero_pred_", 0 * pred)):
        worst = regret(costs, batch, ties="worst")
        assert np.isclose(worst, expected[f"{key}unambiguous_normalized"], atol=1e-4)
