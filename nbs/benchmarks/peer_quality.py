"""PyEPO's losses, tuned on validation regret."""

import copy
import itertools
import math
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pyepo
import torch
from peer import train
from peer_models import Adapter
from pyepo.data.dataset import optDataset

from epo_nb.metrics import regret

CALLS = {"SPOPlus": lambda loss, pred, c, w, z: loss(pred, c, w, z)}
FIRST_POWERS = (-1, -2, 0, -3, 1)  # of ten, for the learning rate; an earlier one wins a tie
BATCH_SIZE = 32
STEPS_PER_EPOCH = 15  # a small dataset gets more epochs, as if each had this many steps


def epochs_for(task, epochs):
    """The length of one run."""
    steps = math.ceil(len(task.train) / BATCH_SIZE)
    return max(epochs, epochs * STEPS_PER_EPOCH // steps)


def peer_run(name, optmodel, dataset, model, epochs, lr):
    """Train with one of PyEPO's losses, solving every batch. Yields after each epoch."""
    loss = getattr(pyepo.func, name)(optmodel, dataset=dataset)
    return train(
        model, loss, dataset, epochs, lr, **({"call": CALLS[name]} if name in CALLS else {})
    )


def _solve_together(costs, optmodel, processes, pool):
    solver = optmodel.solver
    solutions = solver.solve(solver.form.clip_costs(costs))[0].astype(costs.dtype)
    return solutions, (costs * solutions).sum(axis=1)


def _add_by_hash(solutions, pool):
    """`pool` with the new ones among `solutions`. It is a view, and carries what it is a view of."""
    known = getattr(pool, "known", None) or {row.tobytes() for row in pool.numpy() + 0}
    storage, count = getattr(pool, "storage_", pool), len(pool)
    fresh = {row.tobytes(): row for row in solutions.numpy() + 0}
    rows = [row for key, row in fresh.items() if key not in known]
    known.update(fresh)
    if count + len(rows) > len(storage):
        storage = torch.cat([pool, pool.new_empty(count + len(rows), pool.shape[1])])
    if rows:
        storage[count : count + len(rows)] = torch.from_numpy(np.stack(rows))
    larger = storage[: count + len(rows)]
    larger.known, larger.storage_ = known, storage
    return larger


@contextmanager
def quickened():
    """PyEPO solves whole batches and finds duplicates by hashing. Its losses stay as they are."""
    replaced = {"_solve_batch_np": _solve_together, "_update_solution_pool": _add_by_hash}
    with mock.patch.multiple(pyepo.func.utils, **replaced):
        yield


def _regret(model, dataset):
    """Predictions below zero are clipped where the solver refuses them, as ours are."""
    with torch.no_grad():
        return regret(dataset.solver.form.clip_costs(model(dataset.feats)), dataset)


class Trial:
    """One learning rate: a run that can be continued, and its best model so far."""

    def __init__(self, name, task, dataset, model, power):
        self.task, self.power = task, power
        self.model = model
        self.run = peer_run(name, dataset.model, dataset, self.model, 10**6, 10.0**power)
        self.scores = []

    def advance(self, epochs):
        for _ in itertools.islice(self.run, epochs):
            score = _regret(self.model, self.task.validation)
            if score < min(self.scores, default=np.inf):
                self.best = copy.deepcopy(self.model)
            self.scores.append(score)

    @property
    def best_epoch(self):
        return int(np.argmin(self.scores)) + 1


@quickened()
def tuned_peer(name, kind, task, seed, epochs):
    """The test regret and the settings of the model with the least validation regret.

    The grid grows until the best rate has been tried against half a decade on either side, and
    its run goes on until the best epoch is not among the last quarter of `epochs`.
    """
    epochs = epochs_for(task, epochs)
    dataset = optDataset(Adapter(task.solver), task.train.feats.numpy(), task.train.costs.numpy())
    trials, untried = {}, FIRST_POWERS
    while untried:
        for power in untried:
            trials[power] = Trial(name, task, dataset, task.predictor(seed, kind), power)
            trials[power].advance(epochs)
        best = min(trials.values(), key=lambda trial: min(trial.scores))
        untried = [power for power in (best.power - 0.5, best.power + 0.5) if power not in trials]
    while len(best.scores) - best.best_epoch < epochs / 4:
        best.advance(1)
    return {
        "regret": _regret(best.best, task.test),
        "rate": 10.0**best.power,
        "lowest rate": 10.0 ** min(trials),
        "highest rate": 10.0 ** max(trials),
        "epoch": best.best_epoch,
        "last epoch": len(best.scores),
    }
