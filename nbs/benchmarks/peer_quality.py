"""PyEPO's losses, tuned on validation regret. These runs are slow, so they are kept on disk."""

import copy
import os

import joblib
import pyepo
import torch
from harness import ROOT
from peer import train
from peer_models import Adapter
from pyepo.data.dataset import optDataset
from schedule_search import schedule_search
from tasks import TASKS

from epo_nb.metrics import regret

CALLS = {"SPOPlus": lambda loss, pred, c, w, z: loss(pred, c, w, z)}
RATES = (0.001, 0.01, 0.1)
kept = joblib.Memory(os.environ.get("EPO_NB_CACHE", ROOT / ".benchmark_cache"), verbose=0).cache


def peer_run(name, optmodel, dataset, model, epochs, lr):
    """Train with one of PyEPO's losses, solving every batch. Yields after each epoch."""
    loss = getattr(pyepo.func, name)(optmodel, dataset=dataset)
    return train(
        model, loss, dataset, epochs, lr, **({"call": CALLS[name]} if name in CALLS else {})
    )


@kept
def peer_regret(name, task_name, seed, size, epochs):
    """Test regret at the learning rate and the epoch with the least validation regret."""
    torch.set_num_threads(1)
    options = {"build": schedule_search} if task_name == "ICON scheduling" else {}
    task, candidates = TASKS[task_name](seed, size, **options), []
    optmodel = Adapter(task.solver)
    dataset = optDataset(optmodel, task.train.feats.numpy(), task.train.costs.numpy())
    for lr in RATES:
        model = task.predictor(seed)
        for _ in peer_run(name, optmodel, dataset, model, epochs, lr):
            candidates.append((regret(model, task.validation), copy.deepcopy(model)))
    return regret(min(candidates, key=lambda candidate: candidate[0])[1], task.test)
