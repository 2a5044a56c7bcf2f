"""The test regret of every baseline, kept in `baselines.csv` because tuning them takes hours.

They depend on the tasks and the peers, and not on how this package trains. Delete the table to
have them measured again. Running this file fills in what the table lacks.
"""

import itertools
from functools import lru_cache
from pathlib import Path

import pandas as pd
import torch
from harness import PROFILE, settings
from peer_quality import tuned_peer
from schedule_search import schedule_search
from tasks import TASKS
from two_stage import links, tuned_lightgbm, tuned_ridge

TABLE = Path(__file__).with_suffix(".csv")
KEY = ["method", "task", "seed"]
COLUMNS = [*KEY, "regret", "rate", "lowest rate", "highest rate", "epoch", "last epoch"]
LOSSES = {"SPO+": "SPOPlus", "CMAP": "CMAP", "NCE": "NCE"}
PEERS = [f"{loss}, {kind}" for loss in LOSSES for kind in ("linear", "network")]
METHODS = ["ridge", "ridge on logs", "LightGBM", *PEERS]


@lru_cache(1)
def quick_task(name, seed, size):
    """A task for measuring regret. Scheduling is solved by a search that is quicker than the MILP."""
    options = {"build": schedule_search} if name == "ICON scheduling" else {}
    return TASKS[name](seed, size, **options)


def measure(method, task, seed, epochs):
    """The test regret, with the settings that a peer's tuning chose. NaN if the method does not apply."""
    if method in PEERS:
        loss, kind = method.split(", ")
        return tuned_peer(LOSSES[loss], kind, task, seed, epochs)
    if method == "LightGBM":
        return {"regret": tuned_lightgbm(task)}
    link = links(task).get("plain" if method == "ridge" else "log")
    return {"regret": tuned_ridge(task, link) if link else float("nan")}


def baselines(config, methods=METHODS):
    """One row for each method, task and seed. Only the full profile uses the stored table."""
    is_kept = PROFILE == "full"
    stored = pd.read_csv(TABLE).to_dict("records") if is_kept and TABLE.exists() else []
    rows = {tuple(row[column] for column in KEY): row for row in stored}
    for name, seed, method in itertools.product(
        config.tasks or TASKS, range(config.seeds), methods
    ):
        key = method, name, seed
        if key not in rows:
            measured = measure(method, quick_task(name, seed, config.size), seed, config.epochs)
            rows[key] = dict(zip(KEY, key)) | measured
            if is_kept:
                pd.DataFrame(rows.values(), columns=COLUMNS).to_csv(
                    TABLE, index=False, float_format="%.6g"
                )
    return pd.DataFrame(rows.values(), columns=COLUMNS)


if __name__ == "__main__":
    torch.set_num_threads(1)
    baselines(settings("decision_quality"))
