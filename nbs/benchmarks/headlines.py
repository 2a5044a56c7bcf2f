"""The README's figures, computed from the tables that the benchmark pages have stored."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd

HERE = Path(__file__).parent


def stored_tables(page):
    """The tables that a page shows, as text, with their first column as the index."""
    for cell in json.loads((HERE / f"{page}.ipynb").read_text(encoding="utf-8"))["cells"]:
        for output in cell.get("outputs", []):
            html = "".join(output.get("data", {}).get("text/html", ""))
            if found := re.search("<table.*</table>", html, re.DOTALL):
                table = ElementTree.fromstring(found[0])
                columns = [entry.text for entry in table.find("thead/tr")]
                rows = [[entry.text for entry in row] for row in table.find("tbody")]
                yield pd.DataFrame(rows, columns=["", *columns[1:]]).set_index("")


def figures(page, rows, column="times faster"):
    """The numbers in one column of a page's tables, in the rows that match a pattern."""
    found = [
        float(text.replace(",", ""))
        for table in stored_tables(page)
        if column in table
        for label, text in table[column].items()
        if re.search(rows, label)
    ]
    if not found:
        raise LookupError(f"{page} has stored no {column!r} for the rows {rows!r}")
    return np.array(found)


def summary(values, unit="×"):
    """The median, with the range and the number of cases."""

    def shown(value):
        if not unit or value < 1:
            return f"{value:.2f}{unit}"
        return f"{value:.1f}{unit}" if value < 10 else f"{value:,.0f}{unit}"

    return (
        f"{shown(np.median(values))} | {shown(min(values))} to {shown(max(values))} | {len(values)}"
    )


TASKS = "^(?!median|least|greatest)"
REGRET = {
    '`fit("auto")`, against PyEPO\'s tuned SPO+ with a linear model': "auto / linear SPO+",
    '`fit("auto")`, against the best of nine baselines on each task': "auto / best baseline",
    "`fit`, against tuned SPO+ on the same linear model": "linear: fit / SPO+",
    "`fit`, against tuned SPO+ on the same network": "network: fit / SPO+",
    "`fit`, against least squares on the same linear model": "linear: fit / least squares",
    "`fit` from decisions alone, against the better of PyEPO's tuned NCE and CMAP": (
        "from decisions / better of NCE, CMAP"
    ),
}
SPEED = {
    "all of `fit` with a linear model, against one SPO+ run": ("fit_speed", TASKS, "fit, linear"),
    'all of `fit("auto")`, against that run': ("fit_speed", TASKS, "auto"),
    "NCE and CMAP training on grids in one process, solving every batch": (
        "training_speed",
        "ratio=1$",
    ),
    "the same, solving one batch in twenty": ("training_speed", "ratio=0.05$"),
    "solving shortest paths": ("solver_speed", "paths"),
    "solving knapsacks": ("solver_speed", " of "),
    "solving tours": ("general_speed", "tours"),
    "SPO+ training on real LPs, HiGHS against Gurobi": ("program_speed", ", LP"),
    "SPO+ training on real MILPs, HiGHS against Gurobi": ("program_speed", ", MILP"),
    "`softCompareQP` with an RBF kernel": ("comparison_speed", "sigma"),
    "`softCompareQP`, linear": ("comparison_speed", "20 features$"),
}


def headlines():
    """Two Markdown tables, whose rows link to the pages that they were read from."""
    head = "| Median | Range | Cases |\n|------------|---|-----|--|"
    lines = [f"| Our regret over the peer's; lower is better {head}"]
    for name, column in REGRET.items():
        ratios = figures("decision_quality", TASKS, column)
        lines.append(f"| [{name}](benchmarks/decision_quality.ipynb) | {summary(ratios, '')} |")
    lines += ["", f"| Our speed over PyEPO's, or scikit-learn's; below 1× we are slower {head}"]
    for name, (page, *where) in SPEED.items():
        lines.append(f"| [{name}](benchmarks/{page}.ipynb) | {summary(figures(page, *where))} |")
    return "\n".join(lines)
