"""Every notebook runs, each in a process of its own; benchmarks use the quick profile."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

NBS = Path(__file__).resolve().parents[1] / "nbs"
NOTEBOOKS = sorted(
    p.relative_to(NBS) for p in NBS.rglob("*.ipynb") if ".ipynb_checkpoints" not in p.parts
)


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=str)
def test_notebook(notebook, root, request):
    if notebook.parts[0] == "benchmarks":
        request.getfixturevalue("shared")
    command = [sys.executable, root / "tests" / "run_notebook.py", NBS / notebook]
    environment = os.environ | {"EPO_NB_PROFILE": "quick"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=280)
    assert result.returncode == 0, result.stderr[-4000:]
