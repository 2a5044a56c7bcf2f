"""Each benchmark page shows its full results, and the README says no more than they do."""

import ast
import json
import re
import runpy
from pathlib import Path

import pytest

NBS = Path(__file__).resolve().parents[1] / "nbs"
PAGES = sorted(path for path in NBS.glob("benchmarks/*.ipynb") if path.stem != "index")


def code_cells(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    return [cell for cell in cells if cell["cell_type"] == "code"]


def shows_a_result(source):
    statements = ast.parse(source).body
    return isinstance(statements[-1], ast.Expr) or "print(" in source


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_has_all_its_outputs_from_the_full_profile(page):
    cells = code_cells(page)
    for cell in cells:
        source, kinds = "".join(cell["source"]), {out["output_type"] for out in cell["outputs"]}
        assert kinds or not shows_a_result(source), f"no stored output for:\n{source}"
        assert "error" not in kinds
        ends_in_a_table = re.match(r"table\(", ast.unparse(ast.parse(source).body[-1]))
        assert "execute_result" in kinds or not ends_in_a_table, f"no stored table for:\n{source}"
    printed = "".join("".join(out.get("text", "")) for cell in cells for out in cell["outputs"])
    assert re.findall(r"profile (\w+);", printed) == ["full"]


def test_the_readme_shows_the_stored_results():
    expected = runpy.run_path(str(NBS / "benchmarks" / "headlines.py"))["headlines"]()
    outputs = [out for cell in code_cells(NBS / "index.ipynb") for out in cell["outputs"]]
    assert expected in ["".join(out.get("data", {}).get("text/markdown", "")) for out in outputs]

    def numbers(text):
        return re.findall(r"\d[\d.,]*", text)

    readme = (NBS.parent / "README.md").read_text(encoding="utf-8")
    assert numbers(readme.split("## Measured")[1].split("## Limits")[0]) == numbers(expected)
