"""MPS and LP files as modelling libraries and editors write them."""

import gzip

import gurobipy
import numpy as np
import pyomo.environ as pyomo
import pytest

from epo_nb.solvers import LinearProgram
from epo_nb.solvers.programs.model_files import read_model

# Each file below states: maximise 4 a + 11 b + 5, for whole a, b >= 0 with 2 <= 3 a + 5 b <= 13.
PULP_MPS = """*SENSE:Maximize
NAME          shop
ROWS
 N  OBJ
 L  hours
COLUMNS
    MARK      'MARKER'                 'INTORG'
    a         hours      3.0e+00
    a         OBJ        4.0e+00
    b         hours      5.0e+00
    b         OBJ        1.1e+01
    MARK      'MARKER'                 'INTEND'
RHS
    RHS       hours      1.3e+01
    RHS       OBJ       -5.0e+00
BOUNDS
 LO BND       a          0.0e+00
 LO BND       b          0.0e+00
ENDATA
"""
PULP_LP = """\\* shop *\\
Maximize
OBJ: 4 a + 11 b + 5
Subject To
hours: 3 a + 5 b <= 13
_dummy: __dummy = 0
_C2: __dummy >= -1
Generals
a
b
End
"""
SAVED_AS = {
    "plain": lambda text: text.encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "pasted": lambda text: text.replace(" b", "\xa0b").replace(" a", " \u200ba").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "latin comment": lambda text: text.replace("shop", "café").encode("latin-1"),
}


def assert_is_the_shop(solver):
    assert solver.num_cost == 2 and solver.sense == "max"
    w, z = solver.solve([4, 11])
    assert w[:2].tolist() == [1, 2] and z == pytest.approx(31)


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("name", ["shop.mps", "shop.lp", "SHOP.LP", "shop.mps.gz"])
def test_files_in_the_style_of_pulp(tmp_path, name, saved_as):
    content = SAVED_AS[saved_as](PULP_MPS if "mps" in name else PULP_LP)
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    assert_is_the_shop(LinearProgram.from_file(tmp_path / name))


@pytest.mark.parametrize("suffix", ["mps", "lp"])
@pytest.mark.parametrize("keys", [[0, 1], [("New-York", -1), ("b", 2)]])
def test_files_from_gurobipy(tmp_path, suffix, keys):
    model = gurobipy.Model()
    a, b = model.addVars(keys, vtype="I", name="make").values()
    model.addRange(3 * a + 5 * b, 2, 99, name="hours[0]")
    limit = model.addConstr(3 * a + 5 * b <= 13)
    model.setObjective(4 * a + 11 * b + 5, gurobipy.GRB.MAXIMIZE)
    limit.Lazy = 1
    model.write(str(tmp_path / f"shop.{suffix}"))
    solver = LinearProgram.from_file(tmp_path / f"shop.{suffix}")
    assert_is_the_shop(solver)
    assert solver.cost_names == [a.VarName, b.VarName]


@pytest.mark.parametrize("suffix", ["mps", "lp"])
@pytest.mark.parametrize("symbolic", [False, True])
def test_files_from_pyomo(tmp_path, suffix, symbolic):
    model = pyomo.ConcreteModel()
    model.make = make = pyomo.Var(range(2), domain=pyomo.NonNegativeIntegers)
    model.gain = pyomo.Objective(expr=4 * make[0] + 11 * make[1] + 5, sense=pyomo.maximize)
    model.hours = pyomo.Constraint(expr=(2, 3 * make[0] + 5 * make[1], 13))
    model.write(str(tmp_path / f"shop.{suffix}"), io_options={"symbolic_solver_labels": symbolic})
    assert_is_the_shop(LinearProgram.from_file(tmp_path / f"shop.{suffix}"))


@pytest.mark.parametrize("head", ["OBJSENSE MAXIMIZE", "OBJSENSE\n MAX", "OBJSENSE\tMAXIMIZE", "*"])
def test_the_sense(tmp_path, head):
    path = tmp_path / "shop.mps"
    path.write_text(PULP_MPS.replace("*SENSE:Maximize", head))
    assert LinearProgram.from_file(path).sense == ("min" if head == "*" else "max")
    assert_is_the_shop(LinearProgram.from_file(path, sense="max"))
    assert LinearProgram.from_file(path, sense="min").solve([4, 11])[1] == 5
    with pytest.raises(ValueError, match="sense"):
        LinearProgram.from_file(path, sense="maximum")


@pytest.mark.parametrize(
    "suffix, old, new, cause",
    [
        ("mps", "b         hours", "b         horus", "horus"),
        ("mps", "RHS       hours", "RHS       horus", "horus"),
        ("mps", "ENDATA", "RANGES\n    R horus 1\nENDATA", "horus"),
        ("mps", "a         OBJ", "a         hours", "duplicate"),
        ("mps", "BND       b", "BND       a", "duplicate"),
        ("mps", "BND       b", "BND       bee", "bee"),
        ("mps", "3.0e+00", "3.0e-14", "ignored"),
        ("mps", "ROWS\n", "OBJNAME\n    other\nROWS\n", "other"),
        ("mps", "ENDATA", "SOS\n S1 SOS s 1\n a 1\n b 2\nENDATA", "SOS"),
        ("lp", "5 b <=", "5 b + 1 <=", "constant"),
        ("lp", "5 b <=", "[ b ^ 2 ] <=", "quadratic"),
        ("lp", "+ 5\n", "+ [ b ^ 2 ] / 2\n", "quadratic"),
        ("lp", "Generals", "Bounds\n b <= 9\nSemi-continuous", "semi-continuous"),
    ],
)
def test_nothing_is_dropped_in_silence(tmp_path, suffix, old, new, cause):
    path = tmp_path / f"model.{suffix}"
    path.write_text((PULP_MPS if suffix == "mps" else PULP_LP).replace(old, new))
    with pytest.raises(ValueError) as caught:
        LinearProgram.from_file(path)
    assert cause in str(caught.value).replace(str(path), "")


def test_a_row_in_tiny_units_is_kept(tmp_path):
    (tmp_path / "shop.lp").write_text(
        PULP_LP.replace("3 a + 5 b <= 13", "3e-10 a + 5e-10 b <= 13e-10")
    )
    assert_is_the_shop(LinearProgram.from_file(tmp_path / "shop.lp"))


@pytest.mark.parametrize("name", ["adlittle", "e226", "stair", "shell", "egout", "flugpl", "lseu"])
def test_classic_programs_match_gurobi(shared, name):
    path = shared / "data" / "programs" / f"{name}.mps.gz"
    model, solver = gurobipy.read(str(path)), LinearProgram.from_file(path)
    model.Params.MIPGap = 0
    model.optimize()
    costs = np.array(model.getAttr("Obj"))
    w, z = solver.solve(costs)
    assert z == pytest.approx(model.ObjVal, rel=1e-7)
    unused = (w[: len(costs)] == 0) & (np.array(model.getAttr("LB")) == 0)
    assert solver.solve(np.where(unused, 1e12, costs))[1] == pytest.approx(z, rel=1e-8)


def test_the_constructor_takes_a_whole_model(tmp_path):
    path = tmp_path / "mix.lp"
    path.write_text("Maximize\n gain: 3 a + 2 b + 7\nSubject To\n room: a + b <= 4\nEnd\n")
    model = read_model(path)
    solver = LinearProgram(model, sense="max", predicted="a")
    assert solver.fingerprint == LinearProgram.from_file(path, "a").fingerprint
    assert solver.solve([1])[1] == 15
    with pytest.raises(ValueError, match="the model's own"):
        LinearProgram(model)
    for addition in ({"b_ub": [1]}, {"bounds": (0, 1)}, {"integrality": 1}):
        with pytest.raises(ValueError, match="whole model"):
            LinearProgram(model, sense="max", **addition)
