"""Classic LPs and MILPs as learning tasks, stated alike for us and for PyEPO on Gurobi."""

from typing import Any, NamedTuple

import gurobipy
import numpy as np
import torch
from harness import DATA
from pyepo.model.grb import optGrbModel
from scipy import sparse

from epo_nb.solvers import LinearProgram
from epo_nb.solvers.programs.model_files import read_model

FEATURES = 5
BOX = 10  # times the largest value in the file's own optimum


class Program(NamedTuple):
    """A model in the arguments of `LinearProgram`, and the file's costs that are not zero."""

    arrays: dict[str, Any]
    predicted: np.ndarray
    nominal: np.ndarray

    def solver(self):
        known = np.zeros(len(self.arrays["bounds"]))
        return LinearProgram(**self.arrays, c=known, predicted=self.predicted)

    def instances(self, count):
        """Features, and the nominal costs times a positive function of them and times noise."""
        rng = np.random.default_rng(0)
        x = rng.normal(size=(count, FEATURES))
        signal = np.exp(x @ rng.normal(0, 0.2, (FEATURES, len(self.nominal))))
        return x, self.nominal * signal * rng.uniform(0.75, 1.25, signal.shape)


def read_program(name):
    """A file's model, in a box, because SPO+ asks about costs of either sign."""
    path = DATA / "programs" / f"{name}.mps.gz"
    model = read_model(path)
    region, costs = model.region, model.costs[:-1]
    reach = BOX * abs(LinearProgram.from_file(path).solve(costs)[0][: len(costs)]).max()
    A, equal = region.matrix, region.row_lower == region.row_upper
    below, above = ~equal & (region.row_upper < np.inf), ~equal & (region.row_lower > -np.inf)
    arrays = {
        "A_ub": sparse.vstack([A[below], -A[above]]),
        "b_ub": np.append(region.row_upper[below], -region.row_lower[above]),
        "A_eq": A[equal],
        "b_eq": region.row_upper[equal],
        "bounds": np.column_stack([region.lower, region.upper]).clip(-reach, reach),
        "integrality": region.integer,
    }
    return Program(arrays, np.flatnonzero(costs), costs[costs != 0])


class ScaledCosts(torch.nn.Module):
    """Predicts a positive multiple of each nominal cost."""

    def __init__(self, nominal):
        super().__init__()
        self.linear = torch.nn.Linear(FEATURES, len(nominal))
        self.nominal = torch.tensor(nominal, dtype=torch.float32)

    def forward(self, x):
        return self.nominal * torch.nn.functional.softplus(self.linear(x))


class GurobiProgram(optGrbModel):
    def __init__(self, program, method):
        self.program, self.method = program, method
        super().__init__()

    def _getModel(self):
        arrays, model = self.program.arrays, gurobipy.Model()
        model.Params.Threads, model.Params.Method = 1, self.method
        x = model.addMVar(
            len(arrays["bounds"]),
            *arrays["bounds"].T,
            vtype=np.where(arrays["integrality"], "I", "C"),
        )
        model.addMConstr(sparse.csr_matrix(arrays["A_ub"]), x, "<", arrays["b_ub"])
        model.addMConstr(sparse.csr_matrix(arrays["A_eq"]), x, "=", arrays["b_eq"])
        return model, x[self.program.predicted]
