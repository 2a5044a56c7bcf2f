import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("EPO_NB_SHARED", ROOT.parent / "shared"))

# pytest-xdist gives each core a worker, so no library should start threads of its own.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TQDM_DISABLE"):
    os.environ.setdefault(variable, "1")


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference values, which is not part of the project."""
    if not SHARED.is_dir():
        reason = f"{SHARED} is absent; set EPO_NB_SHARED to the folder of data and references"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return SHARED
