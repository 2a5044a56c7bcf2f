"""What the benchmark notebooks share: their settings, their clock and their tables."""

import configparser
import gc
import inspect
import json
import logging
import os
import platform
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("EPO_NB_SHARED", ROOT.parent / "shared")) / "data"
PROFILE = os.environ.get("EPO_NB_PROFILE", "quick")
log = logging.getLogger("benchmarks")  # at INFO, it reports each row as it is measured
pd.set_option("display.width", 250, "display.max_columns", 30, "display.max_colwidth", 70)
pd.set_option("display.max_rows", 200)


def settings(notebook):
    """One notebook's values in the current profile of settings.ini."""
    parser = configparser.ConfigParser()
    parser.read(ROOT / "settings.ini")
    values = {**parser[PROFILE], **parser[f"{PROFILE}.{notebook}"]}
    return SimpleNamespace(**{key: json.loads(value) for key, value in values.items()})


def describe(*packages):
    """Print the profile, the hardware and the versions behind a notebook's figures."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.split(": ")[1] for line in lines if line.startswith("model name"))
    print(f"profile {PROFILE}; {next(names, platform.machine())}, {os.cpu_count()} cores")
    print(f"Python {platform.python_version()};", ", ".join(f"{p} {version(p)}" for p in packages))


def timed(function):
    """Seconds for one call, and its result."""
    began = time.perf_counter()
    result = function()
    return time.perf_counter() - began, result


def race(work, ours, peers, repeats, check=None):
    """One table row: `ours` against the fastest of `peers`, each a dict of named functions.

    A first call of each warms it up and picks the fastest on either side. Those two then take
    turns, so that a slow spell of the machine falls on both. A side that takes over five seconds
    needs no warming, and its first call counts; it is repeated only within twenty seconds in all.
    `check` sees their results.
    """
    names, functions, results, times = [], [], [], []
    for options in (ours, peers):
        options = options if isinstance(options, dict) else {"": options}
        first = {name: timed(function) for name, function in options.items()}
        least = min(seconds for seconds, _ in first.values())
        if len(options) > 1 and least < 5:  # again, as a call may have paid for starting workers
            first = {n: timed(f) for n, f in options.items() if first[n][0] < 3 * least + 3}
        names.append(name := min(first, key=lambda name: first[name][0]))
        functions.append(options[name])
        results.append(first[name][1])
        times.append([first[name][0]] if first[name][0] > 5 else [])
    extra = check(*results) if check else None
    first.clear(), results.clear()  # a result may hold gigabytes
    gc.collect()
    for _ in range(repeats):
        for function, runs in zip(functions, times):
            if not runs or (len(runs) < repeats and sum(runs) + runs[-1] < 20):
                runs.append(timed(function)[0])
    mine, theirs = map(np.array, times)
    row = {
        "work": work,
        "ours (s)": np.median(mine),
        "peer (s)": np.median(theirs),
        "times faster": np.median(theirs) / np.median(mine),
        "range": f"{short(theirs.min() / mine.max())} to {short(theirs.max() / mine.min())}",
        "runs": f"{len(mine)}, {len(theirs)}",
        **({"our setting": names[0]} if names[0] else {}),
        **({"fastest peer": names[1]} if names[1] else {}),
        **(extra or {}),
    }
    log.info(row)
    return row


def short(number):
    """Three significant digits."""
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def table(rows):
    """Rows as a table for reading."""
    frame = pd.DataFrame(rows)
    frame = frame.map(lambda v: "" if v != v else short(v) if isinstance(v, float) else v)
    return frame.set_index(frame.columns[0])


def mean_and_spread(values, digits=4):
    return f"{np.mean(values):.{digits}f} ± {np.std(values):.{digits}f}"


def median_and_range(frame):
    """Three rows that sum up each column over the tasks."""
    return frame.agg(["median", "min", "max"]).set_axis(["median", "least", "greatest"])


def megabytes(field="VmHWM"):
    """This process's peak resident memory; with "VmRSS", its current one. Linux only."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1000


def in_fresh_process(function, *arguments, **environment):
    """The JSON result of a self-contained function, run in an interpreter of its own."""
    call = f"print(json.dumps({function.__name__}(*{arguments!r})))"
    program = f"import json\n{inspect.getsource(function)}\n{call}"
    options = {"cwd": Path(__file__).parent, "env": os.environ | environment, "text": True}
    output = subprocess.check_output([sys.executable, "-c", program], **options)
    return json.loads(output.splitlines()[-1])
