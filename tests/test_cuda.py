"""Losses, the pool and `fit` on a GPU give what they give on the CPU."""

import pytest
import torch
from losses import LOSSES, build, call, evaluate, problem

from epo_nb.metrics import regret
from epo_nb.preferences import ComparisonHinge
from epo_nb.train import fit

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("ratio", [0, 0.5, 1, "auto"])
def test_losses_match_the_cpu(name, ratio):
    dataset = problem(known=1)
    on_cpu, on_gpu = (
        build(name, dataset, solve_ratio=ratio).to(device) for device in ("cpu", "cuda")
    )
    for start in range(0, 36, 6):
        rows = slice(start, start + 6)
        value, gradient = evaluate(name, on_gpu, dataset, rows, device="cuda")
        assert value.is_cuda and gradient.is_cuda
        expected = evaluate(name, on_cpu, dataset, rows)
        torch.testing.assert_close((value.cpu(), gradient.cpu()), expected, rtol=1e-3, atol=1e-3)
    assert on_gpu.pool.solutions.is_cuda
    assert torch.equal(on_gpu.pool.solutions.cpu(), on_cpu.pool.solutions)


@pytest.mark.parametrize("name", LOSSES)
def test_a_step_without_a_solve_copies_no_array_to_the_host(name, monkeypatch):
    dataset, model = problem(), torch.nn.Linear(3, 8).cuda()
    loss, (x, *labels) = build(name, dataset, solve_ratio=0).cuda(), (t.cuda() for t in dataset[:8])
    for method in ("cpu", "numpy"):
        monkeypatch.setattr(torch.Tensor, method, lambda *_, **__: pytest.fail("left the device"))
    with torch.autocast("cuda"):
        value = call(name, loss, model(x), *labels)
    value.sum().backward()
    assert value.dtype == torch.float32 and model.weight.grad.isfinite().all()


@pytest.mark.parametrize("hidden", [False, True])
def test_fit_and_its_checkpoint(hidden, tmp_path):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(3, 3), torch.nn.Dropout(0.05)] * hidden
    model, dataset = torch.nn.Sequential(*layers, torch.nn.Linear(3, 8)).cuda(), problem()
    first, again = (fit(model, dataset, lr=0.02, checkpoint=tmp_path / "run") for _ in range(2))
    assert next(first.predictor.parameters()).is_cuda and regret(first, dataset) < 0.02
    assert (first.decide(dataset.feats) == again.decide(dataset.feats.cuda())).all()


def test_the_comparison_hinge():
    _, c, w, _ = problem()[:6]
    hinge = ComparisonHinge(problem().solver)
    batch = (c, w, w.flip(0), torch.tensor([1, 0, -1] * 2))
    expected = hinge(*batch)
    torch.testing.assert_close(hinge.cuda()(*(t.cuda() for t in batch)).cpu(), expected)


def test_a_model_of_auto_moves_to_the_gpu():
    dataset = problem()
    predictor = fit("auto", dataset).predictor
    expected = predictor(dataset.feats)
    torch.testing.assert_close(
        predictor.cuda()(dataset.feats.cuda()).cpu(), expected, rtol=1e-3, atol=1e-3
    )
