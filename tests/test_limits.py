"""Requests beyond memory, under a cap of 1.5 GB more than the imports take."""

import subprocess
import sys

import pytest

CAPPED = """
import resource, numpy as np, psutil, pytest, torch
from epo_nb import compare, data, pool, solvers
rng = np.random.default_rng(0)
cap = psutil.Process().memory_info().vms + 1_500_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

# A table for this knapsack would take 40 TB.
weights = rng.integers(10**10, 10**11, 40)
w, z = solvers.Knapsack(weights, 10**12).solve(values := rng.random(40))
general = solvers.LinearProgram([weights / 1e10], [100], None, None, (0, 1), 1, "max")
assert np.isclose(z, general.solve(values)[1])

# The kernel matrix of these pairs would take 7 GB.
items, (i, ip) = rng.normal(size=(300, 2)), rng.integers(300, size=(2, 30_000))
pairs = compare.Pairs.from_items(items, i, ip, np.sign((items[ip, 0] - items[i, 0]).round()))
assert (compare.softCompareQP(pairs).predict(pairs) == pairs.yi).mean() > 0.95

# Scoring this pool at once would take 2.4 GB.
large = pool.SolutionPool(rng.random((300_000, 2)))
assert large.best(torch.ones(2000, 2)).sum(dim=1).max() < 0.01

with pytest.raises(ValueError, match="500,000"):
    compare.softCompareQP(compare.Pairs(*rng.normal(size=(2, 600_000, 1)), np.ones(600_000)))
with pytest.raises(ValueError, match="num_pairs"):
    compare.Pairs.from_ratings(np.zeros(10**5), np.zeros(10**5))
with pytest.raises(ValueError, match="num_nodes"):
    solvers.TSP(10**5)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this cap")
def test_vast_requests_are_rerouted_or_refused():
    result = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
