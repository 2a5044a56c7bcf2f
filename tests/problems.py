"""Small instances of every solver, each with an independent way to find the optimal value."""

import itertools
from functools import cache, partial

import cvxpy as cp
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linprog

from epo_nb import solvers

RNG = np.random.default_rng(7)
WEIGHTS = RNG.uniform(1, 9, (2, 10))
SUBSETS = np.array(list(itertools.product((0.0, 1.0), repeat=10)))
PACKED = SUBSETS[(SUBSETS @ WEIGHTS.T <= 20).all(axis=1)]
FEES = RNG.uniform(0, 1, 10)


def enumerated(solver, feasible):
    """The solver, and the best value among rows of `feasible`, which may end in a known cost."""

    def optimum(cost):
        values = feasible[:, : len(cost)] @ cost + feasible[:, len(cost) :].sum(axis=1)
        return values.min() if solver.sense == "min" else values.max()

    return solver, optimum


def walks(arcs, path, target):
    if path[-1] == target:
        yield path
    for tail, head in arcs:
        if tail == path[-1] != target and head not in path:
            yield from walks(arcs, [*path, head], target)


def graph(cyclic):
    arcs = solvers.ShortestPath.grid(3, 4).arcs
    arcs += [(head, tail) for tail, head in arcs] * cyclic
    routes = [[a in set(itertools.pairwise(p)) for a in arcs] for p in walks(arcs, [0], 11)]
    return enumerated(solvers.ShortestPath(arcs, 0, 11), np.array(routes, float))


def cells():
    pairs = itertools.permutations(range(9), 2)
    arcs = [(a, b) for a, b in pairs if abs(a // 3 - b // 3) <= 1 and abs(a % 3 - b % 3) <= 1]
    paths = np.array([np.isin(range(9), path) for path in walks(arcs, [0], 8)], float)
    return enumerated(solvers.CellPath(3, 3), paths)


def tours():
    solver, edges = solvers.TSP(7), list(itertools.combinations(range(7), 2))
    loops = (itertools.pairwise((0, *rest, 0)) for rest in itertools.permutations(range(1, 7)))
    used = [{tuple(sorted(edge)) for edge in loop} for loop in loops]
    return enumerated(solver, np.array([[e in tour for e in edges] for tour in used], float))


def assignment(sense):
    matchings = [np.eye(4)[list(p)].ravel() for p in itertools.permutations(range(4), 3)]
    return enumerated(solvers.Assignment(3, 4, sense), np.array(matchings))


def knapsack(weights, capacity):
    fits = (SUBSETS @ np.atleast_2d(weights).T <= capacity + 1e-9).all(axis=1)
    return enumerated(solvers.Knapsack(weights, capacity), SUBSETS[fits])


def milp(backend, sense):
    program = solvers.LinearProgram(
        sparse.csr_array(WEIGHTS), [20, 20], None, None, (0, 1), 1, sense, backend=backend
    )
    return enumerated(program, PACKED)


def partly_known():
    options = {"c": -FEES, "predicted": range(7), "bounds": (0, 1), "integrality": 1}
    feasible = np.column_stack([PACKED[:, :7], -PACKED[:, 7:] @ FEES[7:]])
    return enumerated(solvers.LinearProgram(WEIGHTS, [20, 20], **options), feasible)


def lp(backend):
    model = {"A_ub": WEIGHTS, "b_ub": [20, 20], "A_eq": np.ones((1, 10)), "b_eq": [3]}

    def optimum(cost):
        size = abs(cost).max() or 1
        return linprog(cost / size, **model, bounds=(-1, 2), method="highs-ipm").fun * size

    return solvers.LinearProgram(**model, bounds=(-1, 2), backend=backend), optimum


def cvxpy_milp():
    x, first, second = cp.Variable(10, boolean=True), cp.Parameter((2, 3)), cp.Parameter(4)
    value = cp.sum(cp.multiply(first, cp.reshape(x[:6], (2, 3), order="C"))) + second @ x[6:]
    problem = cp.Problem(cp.Maximize(value - FEES @ x + 2), [WEIGHTS @ x <= 20])
    feasible = np.column_stack([PACKED, 2 - PACKED @ FEES])
    return enumerated(solvers.from_cvxpy(problem, [first, second]), feasible)


def ball(backend):
    x, cost = cp.Variable(5), cp.Parameter(5)
    problem = cp.Problem(cp.Minimize(cost @ x), [cp.norm(x - 1) <= 2])
    return solvers.from_cvxpy(
        problem, cost, backend=backend
    ), lambda c: c.sum() - 2 * np.hypot.reduce(c)


def semidefinite(backend):
    X, cost = cp.Variable((3, 3), PSD=True), cp.Parameter((3, 3))
    problem = cp.Problem(cp.Maximize(cp.sum(cp.multiply(cost, X))), [cp.trace(X) == 1])

    def largest_eigenvalue(c):
        return np.linalg.eigvalsh(c.reshape(3, 3) + c.reshape(3, 3).T)[-1] / 2

    return solvers.from_cvxpy(problem, cost, backend=backend), largest_eigenvalue


def portfolio():
    S = np.cov(np.random.default_rng(0).normal(size=(8, 30)))

    def optimum(returns):
        w, size = cp.Variable(8, nonneg=True), abs(returns).max() or 1
        rules = [cp.sum(w) == 1, cp.quad_form(w, S) <= 2.25 * S.mean()]
        return cp.Problem(cp.Maximize(returns / size @ w), rules).solve("CLARABEL") * size

    return solvers.Portfolio(S), optimum


def scheduling():
    tasks = {"duration": [2, 3, 1], "earliest": [0, 1, 0], "latest": [6, 6, 4]}
    tasks, plans = pd.DataFrame(tasks | {"power": [3, 5, 2], "usage": [2, 2, 1]}), []
    windows = [range(t.earliest, t.latest - t.duration + 1) for t in tasks.itertuples()]
    for starts in itertools.product(*windows):
        since = np.arange(6)[:, None] - starts
        running = (since >= 0) & (since < tasks.duration.to_numpy())
        if (running @ tasks.usage.to_numpy() <= 3).all():
            plans.append(running @ tasks.power.to_numpy() / 2)
    return enumerated(solvers.energy_scheduling(tasks, [3], slots=6), np.array(plans))


def function():
    return enumerated(
        solvers.from_function(lambda c: PACKED[(PACKED @ c).argmax()], 10, "max"), PACKED
    )


PROBLEMS = {
    "acyclic": partial(graph, False),
    "cyclic": partial(graph, True),
    "cells": cells,
    "tours": tours,
    "assignment min": partial(assignment, "min"),
    "assignment max": partial(assignment, "max"),
    "top k": lambda: enumerated(solvers.TopK(10, 3), SUBSETS[SUBSETS.sum(axis=1) == 3]),
    "knapsack whole": partial(knapsack, WEIGHTS[0].round(), 20),
    "knapsack real": partial(knapsack, WEIGHTS[0], 20),
    "knapsack 2d": partial(knapsack, WEIGHTS.round(2), 20),
    "milp min": partial(milp, "highs", "min"),
    "milp max": partial(milp, "highs", "max"),
    "milp gurobi": partial(milp, "gurobi", "max"),
    "partly known": partly_known,
    "lp": partial(lp, "highs"),
    "lp gurobi": partial(lp, "gurobi"),
    "cvxpy milp": cvxpy_milp,
    "ball scs": partial(ball, "scs"),
    "ball clarabel": partial(ball, "clarabel"),
    "semidefinite scs": partial(semidefinite, "scs"),
    "semidefinite clarabel": partial(semidefinite, "clarabel"),
    "portfolio": portfolio,
    "scheduling": scheduling,
    "function": function,
}
PROBLEMS = {name: cache(build) for name, build in PROBLEMS.items()}
