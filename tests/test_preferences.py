import numpy as np
import pytest
import torch
from losses import Options
from problems import PROBLEMS

from epo_nb import solvers
from epo_nb.compare import Pairs, softCompareQP
from epo_nb.preferences import ComparisonHinge, Interview, SimulatedJudge, learn_costs


@pytest.mark.parametrize("sense", ["min", "max"])
@pytest.mark.parametrize("known", [0, 1])
def test_learned_costs_are_in_the_solvers_sense_and_units(sense, known):
    solver, rng = Options(sense, known), np.random.default_rng(0)
    hidden = np.append(rng.normal(size=8), np.ones(known))
    first, second = solver.options[rng.integers(30, size=(2, 600))]
    gain = solver.sign * (first - second) @ hidden
    learned = learn_costs(solver, Pairs(first, second, np.sign(gain) * (abs(gain) > 1)), C=100)
    np.testing.assert_allclose(learned.costs, hidden[:8], atol=0.15)
    assert np.isclose(learned.solution @ hidden, solver.solve(hidden[:8])[1], atol=0.15)


@pytest.mark.filterwarnings("ignore:nothing was learned")
@pytest.mark.parametrize("name", ["acyclic", "cyclic", "knapsack 2d", "partly known", "portfolio"])
@pytest.mark.parametrize("answers", [[], [1], [0], [0, 0, 0], [1, -1, 1], "contradictory"])
def test_an_interview_works_from_the_first_answer(name, answers, tmp_path):
    solver, _ = PROBLEMS[name]()
    interview = Interview(solver, pool=40)
    question = interview.ask()
    for answer in [1, -1] if answers == "contradictory" else answers:
        interview.tell(answer, question if answers == "contradictory" else None)
    best = interview.recommend().solution
    if answers == [1] and not solver.known_costs:
        assert (
            interview.recommend().fit.rank([best])
            >= interview.recommend().fit.rank([question.second]) - 1e-6
        )
    interview.save(tmp_path / "file")
    stored = Interview.load(tmp_path / "file", solver)
    assert np.array_equal(stored.pairs.yi, interview.pairs.yi)
    assert np.array_equal(stored.recommend().solution, best)
    assert np.array_equal(stored.ask(), interview.ask()) and np.subtract(*stored.ask()).any()


def test_no_question_is_repeated_while_others_are_left():
    interview = Interview(solvers.TopK(5, 1), pool=np.eye(5))
    for _ in range(10):
        interview.tell(np.sign(np.subtract(*interview.ask()) @ np.arange(5)))
    assert len(np.unique(interview.pairs.Xi + interview.pairs.Xip, axis=0)) == 10


def test_costs_that_are_unbounded_fall_back_to_the_pool():
    covering = solvers.LinearProgram([[-1, -1]], [-1])
    learned = learn_costs(covering, Pairs([[1, 0]] * 2, [[0, 1]] * 2, [1, 1]))
    assert learned.scope == "best of the pool" and learned.solution.tolist() == [0, 1]


def test_bad_answers_change_nothing():
    interview = Interview(solvers.TopK(5, 2), pool=20)
    for answer in (2, "yes", None, True):
        with pytest.raises(ValueError, match="answer"):
            interview.tell(answer)
    with pytest.raises(ValueError, match="no answer"):
        interview.undo()


def test_an_interview_finds_a_good_decision():
    rng, solver = np.random.default_rng(0), solvers.Assignment(8)
    criteria = rng.random((5, 64))
    interview = Interview(solver, criteria)
    judge = SimulatedJudge(solver, rng.random(5) @ criteria, interview.pool)
    for _ in range(40):
        interview.tell(judge(question := interview.ask()), question)
    assert judge.regret(interview.recommend().solution) < 0.05


def test_the_hinge_recovers_the_comparison_machine():
    solver, rng, C = solvers.TopK(6, 3, "min"), np.random.default_rng(0), 0.1
    first, second = solver.solve(rng.normal(size=(2, 150, 6)))[0]
    gain = (first - second) @ rng.normal(size=6) + rng.normal(0, 0.3, 150)
    labels = np.sign(gain) * (abs(gain) > np.median(abs(gain)))
    fit = softCompareQP(Pairs(first, second, labels), "vanilladot", C, tol=1e-8)
    scaled = [torch.tensor((w - fit.center) / fit.scale) for w in (first, second)]
    hinge, u = ComparisonHinge(solver, "sum").double(), torch.zeros(6).double().requires_grad_()
    optimizer = torch.optim.Adam([u, *hinge.parameters()], lr=0.05)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.997)
    for _ in range(2000):
        optimizer.zero_grad()
        (hinge(u.expand(150, 6), *scaled, labels) + u @ u / (2 * C)).backward()
        optimizer.step()
        schedule.step()
    assert not fit.calibrated and np.isclose(hinge.intercept.item(), fit.intercept, atol=0.01)
    np.testing.assert_allclose(u.detach(), fit.weight * fit.scale * fit.intercept, atol=0.01)
