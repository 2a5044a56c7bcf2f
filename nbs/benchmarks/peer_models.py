"""Problems as a PyEPO user would write them, and our solvers as PyEPO models."""

import gurobipy
import numpy as np
import pyomo.environ as pyomo
from ortools.linear_solver import pywraplp
from pyepo import EPO
from pyepo.model.grb import optGrbModel
from pyepo.model.omo import optOmoModel
from pyepo.model.opt import optModel
from pyepo.model.ort import optOrtModel
from scipy import sparse

from epo_nb import solvers

SLOTS = range(48)


def _schedule(tasks, capacities, new_binaries, energy, add, total):
    """State the constraints through one modelling library's functions."""
    rows, machines = list(tasks.itertuples()), range(len(capacities))
    begins = [range(int(row.earliest), int(row.latest - row.duration) + 1) for row in rows]
    x = new_binaries([(k, m, t) for k in range(len(rows)) for m in machines for t in begins[k]])
    for k in range(len(rows)):
        add(total(x[k, m, t] for m in machines for t in begins[k]) == 1)
    for slot in SLOTS:
        running = [
            (k, t) for k, row in enumerate(rows) for t in begins[k] if t <= slot < t + row.duration
        ]
        for m in machines if running else ():
            add(total(rows[k].usage * x[k, m, t] for k, t in running) <= capacities[m])
        used = total(rows[k].power / 2 * x[k, m, t] for k, t in running for m in machines)
        add(energy[slot] == used)


class GurobiSchedule(optGrbModel):
    def __init__(self, tasks, capacities):
        self.instance = tasks, capacities
        super().__init__()

    def _getModel(self):
        model = gurobipy.Model()
        energy = model.addVars(SLOTS, name="energy")

        def binaries(keys):
            return model.addVars(keys, vtype="B")

        _schedule(*self.instance, binaries, energy, model.addConstr, gurobipy.quicksum)
        return model, energy


class PyomoSchedule(optOmoModel):
    def __init__(self, tasks, capacities):
        self.instance = tasks, capacities
        super().__init__(solver="appsi_highs")

    def get_config(self):
        """What PyEPO's workers rebuild the model from."""
        return dict(zip(("tasks", "capacities"), self.instance))

    @classmethod
    def from_config(cls, config, args=()):
        return cls(**config)

    def _getModel(self):
        model = pyomo.ConcreteModel()
        model.energy, model.rules = pyomo.Var(SLOTS, bounds=(0, None)), pyomo.ConstraintList()

        def binaries(keys):
            model.start = pyomo.Var(keys, domain=pyomo.Binary)
            return model.start

        _schedule(*self.instance, binaries, model.energy, model.rules.add, sum)
        return model, model.energy


def equations(solver):
    """A and b, where the problem is the linear program A w = b with w between 0 and 1."""
    if isinstance(solver, solvers.TopK):
        return sparse.csr_array(np.ones((1, solver.num_cost))), np.array([solver.k])
    if isinstance(solver, solvers.Assignment):
        one, each = np.eye(solver.cost_shape[0]), np.ones(solver.cost_shape[0])
        return sparse.csr_array(np.vstack([np.kron(one, each), np.kron(each, one)])), np.tile(
            each, 2
        )
    tails, heads = np.transpose(solver.arcs)
    nodes = sparse.eye_array(max(tails.max(), heads.max()) + 1, format="csr")
    supply = (nodes[[solver.source]] - nodes[[solver.target]]).toarray()[0]
    return (nodes[tails] - nodes[heads]).T.tocsr(), supply


class GurobiEquations(optGrbModel):
    def __init__(self, solver):
        self.ours = solver
        super().__init__()

    def _getModel(self):
        model, (A, b) = gurobipy.Model(), equations(self.ours)
        w = model.addMVar(A.shape[1], ub=1)
        model.addConstr(A @ w == b)
        model.modelSense = int(self.ours.sign)
        return model, w


class GlopEquations(optOrtModel):
    def __init__(self, solver):
        self.ours = solver
        super().__init__("glop")

    def _getModel(self):
        model, (A, b) = pywraplp.Solver.CreateSolver("GLOP"), equations(self.ours)
        w = {j: model.NumVar(0, 1, f"w{j}") for j in range(A.shape[1])}
        rows = A.tolil()
        for columns, factors, side in zip(rows.rows, rows.data, b.tolist()):
            model.Add(sum(a * w[j] for j, a in zip(columns, factors)) == side)
        self.modelSense = EPO.MINIMIZE if self.ours.sense == "min" else EPO.MAXIMIZE
        return model, w


class Adapter(optModel):
    """One of our exact solvers behind PyEPO's interface, for runs that measure regret alone."""

    def __init__(self, solver):
        self.solver = solver
        self.modelSense = EPO.MINIMIZE if solver.sense == "min" else EPO.MAXIMIZE
        super().__init__()

    def _getModel(self):
        return None, range(self.solver.num_cost)

    def setObj(self, c):
        self.cost = np.asarray(c)

    def solve(self):
        w, z = self.solver.solve(self.cost)
        return w, float(z)
