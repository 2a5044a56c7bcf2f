"""Every public name and method serves `help`: a full signature, named types, and an example."""

import doctest
import importlib
import inspect
import json
import re
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
import pytest
import torch

from epo_nb.metrics import regret
from epo_nb.pool import SolutionPool

NBS = Path(__file__).resolve().parents[1] / "nbs"
PACKAGES = "solvers data func train compare preferences integrations plots".split()
# What torch, scikit-learn and our own layers call, and users do not.
HOOKS = {
    *("forward", "extra_repr", "get_extra_state", "set_extra_state"),
    *("set_fit_request", "set_score_request"),
    *("minimize", "minimize_from", "variables", "formula", "read_label", "hyperparameters"),
    *("standardized", "from_standardized", "predict_encoded", "predict_dataset", "unite"),
}
CELLS = [
    "".join(cell["source"])
    for path in NBS.rglob("*.ipynb")
    for cell in json.loads(path.read_text())["cells"]
    if cell["cell_type"] == "code" and "benchmarks" not in path.parts
]
CODE = "\n".join(CELLS)
EXAMPLES = "\n".join(cell for cell in CELLS if "#| export" not in cell and "show_doc" not in cell)

MODULES = [importlib.import_module(f"epo_nb.{name}") for name in PACKAGES]
NAMES = {name: getattr(module, name) for module in MODULES for name in module.__all__}
NAMES |= {"regret": regret, "SolutionPool": SolutionPool}
THINGS = set(NAMES.values())


def methods_of(kind):
    """The methods that a class adds to those of its public bases."""
    public_bases = THINGS & set(kind.__mro__[1:])
    for name, method in inspect.getmembers(kind, inspect.isroutine):
        is_ours = callable(method) and (getattr(method, "__module__", "") or "").startswith(
            "epo_nb"
        )
        is_inherited = any(hasattr(base, name) for base in public_bases)
        if is_ours and not name.startswith("_") and name not in HOOKS and not is_inherited:
            yield name, method


def public():
    for thing in sorted(THINGS, key=lambda thing: thing.__name__):
        subject = thing.__module__.removeprefix("epo_nb.")
        yield pytest.param(thing, None, id=f"{subject}.{thing.__name__}")
        for name, method in methods_of(thing) if inspect.isclass(thing) else ():
            yield pytest.param(method, thing, id=f"{subject}.{thing.__name__}.{name}")


every_public_name = pytest.mark.parametrize("thing, owner", list(public()))


def parameters_of(thing):
    return [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]


@every_public_name
def test_the_signature_is_spelt_out_in_named_types(thing, owner):
    for parameter in parameters_of(thing):
        assert parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        assert parameter.annotation is not parameter.empty
        assert Any not in (parameter.annotation, *get_args(parameter.annotation)), parameter
    assert inspect.signature(thing).return_annotation is not Any


@every_public_name
def test_the_docstring_names_every_argument(thing, owner):
    assert thing.__doc__
    assert not [p.name for p in parameters_of(thing) if f"`{p.name}`" not in thing.__doc__]
    if owner:
        assert f"show_doc({owner.__name__}.{thing.__name__})" in CODE, "it is not on the site"


@every_public_name
def test_the_example_runs(thing, owner, tmp_path, monkeypatch):
    text = thing.__doc__
    if owner and ">>>" not in text:
        assert re.search(rf">>> .*\.{thing.__name__}\(", owner.__doc__), "its class shows no use"
        return
    monkeypatch.chdir(tmp_path)
    names = NAMES | {"np": np, "pd": pd, "torch": torch}
    example = doctest.DocTestParser().get_doctest(text, names, thing.__name__, None, 0)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    result = runner.run(example)
    assert result.attempted and not result.failed


@every_public_name
def test_a_page_uses_it(thing, owner):
    is_only_returned = thing.__name__ in ("Preference", "Question", "Trained", "DecisionLayer")
    assert is_only_returned or re.search(rf"\b{thing.__name__}\b", EXAMPLES)
