"""Every loss, and one way to call them all."""

from functools import cache, partial

import numpy as np
import torch

from epo_nb import data, func, solvers

NAMES = "NCE CMAP SPOPlus PG ptLTR prLTR pdLTR lsLTR PFY DPO DBB NID IMLE".split()
LOSSES = {name: getattr(func, name) for name in NAMES} | {
    "CMAP true cost": func.CMAP,
    "CMAP margin": partial(func.CMAP, margin=0.3),
    "CMAP soft": partial(func.CMAP, temperature=0.5),
    "CMAP all": partial(func.CMAP, margin=0.3, temperature=0.5),
    "PG two sides": partial(func.PG, sigma=0.5, two_sides=True),
    "PFY multiplicative": partial(func.PFY, sigma=0.5, multiplicative=True),
    "DPO multiplicative": partial(func.DPO, sigma=0.5, multiplicative=True),
    "IMLE two sides": partial(func.IMLE, two_sides=True),
}
LAYERS = [name for name in LOSSES if name.split()[0] in ("DPO", "DBB", "NID", "IMLE")]
ONLY_LOSSES = [name for name in LOSSES if name not in LAYERS]


class Options(solvers.Solver):
    """The best of a list of solutions, with or without a known cost for each."""

    def __init__(self, sense="min", known=0):
        super().__init__(8, sense, bool(known))
        rng = np.random.default_rng(0)
        self.options = rng.integers(0, 2, (30, self.width)).astype(float)
        self.options[:, 8:] = known * rng.integers(0, 16, (30, self.width - 8)) / 8

    def minimize(self, queries):
        assert (self.sign * queries[:, 8:] > 0).all(), "the known costs lost their weight"
        return self.options[(queries @ self.options.T).argmin(axis=1)]


@cache
def problem(sense="min", known=0, flip=1):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(96, 3))
    costs = 0.3 + x @ rng.normal(size=(3, 8)) + rng.normal(0, 0.1, (96, 8))
    return data.DecisionDataset(Options(sense, known), x, flip * costs)


def build(name, dataset, **options):
    options = {"dataset": dataset.take(slice(4)), "seed": 0} | options
    return LOSSES[name](dataset.solver, **options)


def call(name, loss, pred, c, w, z):
    """The loss's value; for a layer, the true cost of each solution."""
    labels = {"true_cost": c, "true_sol": w, "true_obj": z}
    with_cost = name in ("CMAP true cost", "CMAP all")
    value = loss(pred, **{k: labels[k] for k, needed in loss.labels.items() if needed or with_cost})
    return (
        (value * loss.solver.form.to_queries(c.to(value))).sum(dim=1) if name in LAYERS else value
    )


def evaluate(name, loss, dataset, rows=slice(10, 16), dtype=torch.float32, flip=1, device="cpu"):
    """A loss's value and gradient at fixed predictions."""
    _, *labels = (t.to(device) for t in dataset[rows])
    noise = torch.randn(labels[0].shape, generator=torch.Generator().manual_seed(rows.start))
    pred = (flip * noise).to(device, dtype).requires_grad_()
    value = call(name, loss, pred, *labels)
    return value.detach(), torch.autograd.grad(value.sum(), pred)[0]
