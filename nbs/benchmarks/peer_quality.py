"""PyEPO's losses, tuned on validation regret. These runs are slow, so they are kept on disk."""

import copy
import itertools
import os

import joblib
import numpy as np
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
FIRST_POWERS = (-1, -2, 0, -3, 1)  # of ten, for the learning rate; an earlier one wins a tie
kept = joblib.Memory(os.environ.get("EPO_NB_CACHE", ROOT / ".benchmark_cache"), verbose=0).cache


def peer_run(name, optmodel, dataset, model, epochs, lr):
    """Train with one of PyEPO's losses, solving every batch. Yields after each epoch."""
    loss = getattr(pyepo.func, name)(optmodel, dataset=dataset)
    return train(
        model, loss, dataset, epochs, lr, **({"call": CALLS[name]} if name in CALLS else {})
    )


class Trial:
    """One learning rate: a run that can be continued, and its best model so far."""

    def __init__(self, name, task, dataset, seed, power):
        self.task, self.power = task, power
        self.model = task.predictor(seed)
        self.run = peer_run(name, dataset.model, dataset, self.model, 10**6, 10.0**power)
        self.scores = []

    def advance(self, epochs):
        for _ in itertools.islice(self.run, epochs):
            score = regret(self.model, self.task.validation)
            if score < min(self.scores, default=np.inf):
                self.best = copy.deepcopy(self.model)
            self.scores.append(score)

    @property
    def best_epoch(self):
        return int(np.argmin(self.scores)) + 1


@kept
def tuned_peer(name, task_name, seed, size, epochs):
    """The test regret and the settings of the model with the least validation regret.

    The grid grows until the best rate has been tried against half a decade on either side, and
    its run goes on until the best epoch is not among the last quarter of `epochs`.
    """
    torch.set_num_threads(1)
    options = {"build": schedule_search} if task_name == "ICON scheduling" else {}
    task = TASKS[task_name](seed, size, **options)
    dataset = optDataset(Adapter(task.solver), task.train.feats.numpy(), task.train.costs.numpy())
    trials, untried = {}, FIRST_POWERS
    while untried:
        for power in untried:
            trials[power] = Trial(name, task, dataset, seed, power)
            trials[power].advance(epochs)
        best = min(trials.values(), key=lambda trial: min(trial.scores))
        untried = [power for power in (best.power - 0.5, best.power + 0.5) if power not in trials]
    while len(best.scores) - best.best_epoch < epochs / 4:
        best.advance(1)
    return {
        "regret": regret(best.best, task.test),
        "rate": 10.0**best.power,
        "lowest rate": 10.0 ** min(trials),
        "highest rate": 10.0 ** max(trials),
        "epoch": best.best_epoch,
        "last epoch": len(best.scores),
    }
