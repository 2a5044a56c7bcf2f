"""The package as a user gets it."""

import re
import shutil
import subprocess
import sys
import zipfile


def test_the_wheel_runs_the_readme_without_nbdev(root, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(root / "epo_nb", source / "epo_nb")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(root / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert "epo_nb/py.typed" in wheel.namelist()
        wheel.extractall(site)

    examples = re.findall(r"``` ?python\n(.*?)```", (root / "README.md").read_text(), re.S)
    absent = ["nbdev", "fastcore", "execnb", "pytest", "pyepo", "gurobipy", "lightgbm", "dask"]
    program = [
        f"import sys; sys.modules.update(dict.fromkeys({absent})); sys.path.insert(0, 'site')",
        *examples,
        f"import epo_nb; assert epo_nb.__file__.startswith({str(site)!r})",
        "[getattr(epo_nb, name) for name in dir(epo_nb)]",
    ]
    command = [sys.executable, "-c", "\n".join(program)]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert len(examples) >= 2 and result.returncode == 0, result.stderr
    assert "regret" in result.stdout


def test_imports_point_one_way():
    program = (
        "import sys, epo_nb.solvers, epo_nb.compare; print('torch' in sys.modules);"
        "import epo_nb.train, epo_nb.preferences, epo_nb.integrations;"
        "print({'cvxpy', 'plotnine', 'pyepo', 'gurobipy', 'lightgbm'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == [
        "False",
        "set()",
    ]


def test_importing_leaves_torchs_collation_alone():
    program = (
        "from torch.utils.data._utils.collate import default_collate_fn_map as known;"
        "before = dict(known); import epo_nb.data, epo_nb.train; assert known == before"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
