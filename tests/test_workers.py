"""Executors, real kills and Ctrl-C."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil
import pytest
import torch
from distributed import Client, LocalCluster
from torch.utils.data import DataLoader

from epo_nb import data, func, solvers
from epo_nb.compare import Pairs, rbfdot, select_model
from epo_nb.metrics import regret

X, C = data.shortest_path(200, 3, (4, 4), deg=4, noise_width=0.5)
GRID = solvers.ShortestPath.grid(4, 4)


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as local, Client(local) as client:
        yield client.get_executor()


@pytest.fixture(params=["dask", "spawn"])
def executor(request):
    if request.param == "dask":
        yield request.getfixturevalue("cluster")
    else:
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as spawned:
            yield spawned


def test_results_equal_those_of_one_worker(executor):
    grid = GRID
    solver, results = solvers.from_function(lambda cost: grid.solve(cost)[0], 24), []
    pairs = Pairs(X[:100], X[100:], np.sign((X[100:, 0] - X[:100, 0]).round()))
    for processes in (1, executor):
        dataset = data.DecisionDataset(solver, X, C, processes)
        loss = func.CMAP(solver, processes, dataset=dataset)
        values = [loss(-c, w).item() for _, c, w, _ in DataLoader(dataset, 50, num_workers=2)]
        table = select_model(pairs, [rbfdot(0.1), rbfdot(1)], [1, 10], processes=processes).table
        worst = regret(C[::-1], dataset, processes=processes)
        results.append((dataset.sols.tolist(), values, worst, table.to_dict()))
    assert results[0] == results[1]


def test_a_model_is_not_sent_with_every_batch(executor, tmp_path):
    class Counted(solvers.TopK):
        def __setstate__(self, state):
            vars(self).update(state)
            with open(self.log, "a") as log:
                log.write("x")

    solver = Counted(24, 3)
    solver.log = str(tmp_path / "log")
    for batch in np.array_split(C, 20):
        solver.solve(batch, processes=executor)
    assert 1 <= len((tmp_path / "log").read_text()) <= 2


def dying(marker):
    """A slow solver whose first worker to meet a marked row is killed."""
    parent = os.getpid()

    def solve(cost):
        time.sleep(0.02)
        if cost[0] > 150 and os.getpid() != parent and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return cost > 100

    return solvers.from_function(solve, 1, "max")


def test_a_killed_worker_is_an_error_and_the_next_call_works(tmp_path):
    solver, costs = dying(tmp_path / "died"), np.arange(200.0)[:, None]
    with pytest.raises(RuntimeError, match="worker died"):
        solver.solve(costs, processes=2)
    assert np.array_equal(solver.solve(costs, processes=2)[0], costs > 100)


def test_dask_retries_a_killed_worker(cluster, tmp_path):
    costs = np.arange(140.0, 180)[:, None]
    assert dying(tmp_path / "died").solve(costs, processes=cluster)[0].all()
    assert (tmp_path / "died").exists()


PRELUDE = """
import os, signal, sys, time, numpy as np
from epo_nb import compare, solvers
signal.signal(signal.SIGINT, signal.default_int_handler)
rng = np.random.default_rng(0)
A = rng.uniform(1, 100, (20, 200))
values = A.mean(axis=0) + rng.uniform(0, 5, (4, 200))
def milp(**options):
    return solvers.LinearProgram(A, A.sum(1) / 2, None, None, (0, 1), 1, "max", **options)
"""
LONG = {
    "milp": "solver = milp(); work = lambda: solver.solve(values)",
    "gurobi": "solver = milp(backend='gurobi'); work = lambda: solver.solve(values)",
    "milp in threads": """
solver = milp(); solver.solve(np.repeat(-values, 50, axis=0))
work = lambda: solver.solve(np.repeat(values, 50, axis=0), processes=2)""",
    "knapsack": """
solver = solvers.Knapsack(A, A.sum(1) / 2); solvers.Knapsack(A[:2, :9], 99).solve(values[:, :9])
work = lambda: time.sleep(2.2) or solver.solve(values)""",
    "tours": """
solver = solvers.TSP(90); solvers.TSP(5).solve(np.ones(10))
work = lambda: solver.solve(rng.random((2000, solver.num_cost)), processes=2)""",
    "processes": """
parent = os.getpid()
solver = solvers.from_function(lambda c: time.sleep(0.3 if os.getpid() == parent else 99) or c, 1)
work = lambda: solver.solve(np.ones((50, 1)), processes=2)""",
    "kernel fit": """
pairs = compare.Pairs(*rng.normal(size=(2, 60000, 10)), rng.integers(-1, 2, 60000))
compare.softCompareQP(pairs[:3000]); work = lambda: compare.softCompareQP(pairs)""",
}


@pytest.mark.parametrize("name", LONG)
def test_ctrl_c_ends_long_work_and_leaves_no_process(name):
    program = f"{PRELUDE}\n{LONG[name]}\nprint('go', flush=True)\nwork()"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        try:
            while process.stdout.readline() not in ("go\n", ""):
                pass
            time.sleep(2.5)
            children = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(signal.SIGINT)
            # The work would take minutes. The benchmark measures how soon it really stops.
            assert "KeyboardInterrupt" in process.communicate(timeout=20)[1]
        finally:
            process.kill()
    alive = psutil.wait_procs(children, timeout=5)[1]
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


LABEL = """
import os, sys, time, numpy as np
from epo_nb import data, solvers
def solve(cost):
    time.sleep(0.01)
    if cost[0] == int(sys.argv[2]):
        os.kill(os.getpid(), 9)
    print(cost[0], flush=True)
    return cost % 2
costs = np.arange(100.0)[:, None]
dataset = data.DecisionDataset(solvers.from_function(solve, 1), costs, costs, progress=sys.argv[1])
assert np.array_equal(dataset.sols, costs % 2)
"""


def test_killed_labelling_resumes(tmp_path):
    first, second = (
        subprocess.run([sys.executable, "-c", LABEL, tmp_path, row], capture_output=True, text=True)
        for row in ("70", "-1")
    )
    assert (first.returncode, second.returncode) == (-signal.SIGKILL, 0), second.stderr
    solved_again = [
        float(line) for line in second.stdout.split()[4:]
    ]  # after four rows of evidence
    assert 60 <= min(solved_again) <= 70
    costs = np.arange(100.0)[:, None]
    for solver in (solvers.from_function(lambda cost: cost > 0, 1), solvers.TopK(1, 1, "min")):
        with pytest.raises(ValueError, match="another problem"):
            data.DecisionDataset(solver, costs, costs, progress=tmp_path)


def test_ranks_hold_one_pool(root, tmp_path):
    launch = ["-m", "torch.distributed.run", "--nproc-per-node", "2", "--rdzv-backend", "c10d"]
    launch += ["--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    command = [sys.executable, *launch, root / "tests" / "two_ranks.py", tmp_path]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, env=loopback)
    assert result.returncode == 0, result.stderr[-3000:]
    for ours, theirs in zip(*(torch.load(tmp_path / f"{rank}") for rank in (0, 1)), strict=True):
        assert torch.equal(ours["pool"], theirs["pool"]) and len(ours["pool"]) > 16
        assert torch.equal(ours["weight"], theirs["weight"])
        assert any(a != b for a, b in zip(ours["solved"], theirs["solved"]))
    for ours, theirs in zip(*(torch.load(tmp_path / f"overflow {rank}") for rank in (0, 1))):
        assert torch.equal(ours, theirs) and len(ours) > 16
