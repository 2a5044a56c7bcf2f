"""Generated comparisons for the benchmarks."""

import numpy as np

from epo_nb.compare import Pairs


def judged_pairs(count, features, items=None, curved=True, seed=0):
    """Noisy judgements of normal items, half of them ties; `items` limits how many are distinct."""
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(items or 2 * count, features))
    rank = table @ rng.normal(size=features) + curved * (table[:, :3] ** 2).sum(axis=1)
    i, ip = rng.integers(items, size=(2, count)) if items else np.arange(2 * count).reshape(2, -1)
    gain = (rank[ip] - rank[i]) / rank.std() + rng.normal(0, 0.25, count)
    return Pairs(table[i], table[ip], np.sign(gain) * (abs(gain) > np.median(abs(gain))))
