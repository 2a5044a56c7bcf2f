"""Every public name and method has its signature, its parameters and an example."""

import importlib
import inspect
import json
import re
from pathlib import Path

import pytest
from fastcore.docments import docments

from epo_nb.metrics import regret
from epo_nb.pool import SolutionPool

NBS = Path(__file__).resolve().parents[1] / "nbs"
PACKAGES = "solvers data func train compare preferences integrations plots".split()
# What torch and our base classes call, and users do not.
HOOKS = set(
    "forward formula minimize minimize_from variables extra_repr get_extra_state set_extra_state".split()
)
HOOKS |= {"set_fit_request", "set_score_request", "standardized", "from_standardized", "unite"}


def public():
    modules = [importlib.import_module(f"epo_nb.{name}") for name in PACKAGES]
    things = {getattr(module, name) for module in modules for name in module.__all__}
    for thing in sorted(things | {regret, SolutionPool}, key=lambda thing: thing.__name__):
        yield thing.__name__, thing
        bases = [
            base for base in getattr(thing, "__mro__", ()) if base is thing or base not in things
        ]
        for base in (base for base in bases if base.__module__.startswith("epo_nb")):
            for name, member in vars(base).items():
                inherited = any(hasattr(parent, name) for parent in things & set(thing.__mro__[1:]))
                if (
                    inspect.isroutine(member)
                    and name[0] != "_"
                    and name not in HOOKS
                    and not inherited
                ):
                    if inspect.isroutine(method := getattr(thing, name)) and callable(method):
                        yield f"{thing.__name__}.{name}", method


CELLS = [
    "".join(cell["source"])
    for path in NBS.rglob("*.ipynb")
    for cell in json.loads(path.read_text())["cells"]
    if cell["cell_type"] == "code" and "benchmarks" not in path.parts
]
EXAMPLES = "\n".join(cell for cell in CELLS if "#| export" not in cell and "show_doc" not in cell)


@pytest.mark.parametrize(
    "name, thing", list(public()), ids=lambda value: value if isinstance(value, str) else ""
)
def test_documented(name, thing):
    assert thing.__doc__
    if "." in name:
        assert any(f"show_doc({name})" in cell for cell in CELLS), "no signature on the site"
    if (
        inspect.isroutine(thing)
        or "__init__" in vars(thing)
        and not hasattr(thing, "__dataclass_fields__")
    ):
        comments = docments(thing, returns=False, args_kwargs=True)
        assert not [
            key for key, comment in comments.items() if not comment and key not in ("self", "cls")
        ]
    returned = name in ("Preference", "Question", "Trained", "DecisionLayer")
    assert returned or re.search(rf"\b{name.split('.')[-1]}\b", EXAMPLES), "no example"
