"""What every loss promises."""

import copy
import io
import pickle

import numpy as np
import pytest
import torch
from losses import LOSSES, ONLY_LOSSES, build, call, evaluate, problem

from epo_nb import func
from epo_nb.metrics import regret
from epo_nb.train import fit

every_loss = pytest.mark.parametrize("name", LOSSES)
with_and_without_known_costs = pytest.mark.parametrize("known", [0, 1])
same = torch.testing.assert_close


def steps(name, loss, dataset, starts):
    return [evaluate(name, loss, dataset, slice(k, k + 6)) for k in starts]


def identical(first, second):
    same(first, second, rtol=0, atol=0)


@every_loss
@pytest.mark.parametrize("rows", [1, 5, 8])
def test_rows_do_not_mix(name, rows):
    dataset = problem()
    options = {} if name not in ONLY_LOSSES else {"reduction": "none"}
    loss, (_, c, w, z) = build(name, dataset, solve_ratio=0, **options), dataset[:rows]
    pred = torch.randn(rows, 8, 1, generator=torch.Generator().manual_seed(0), requires_grad=True)
    value = call(name, loss, pred, c, w, z)
    assert value.shape == (rows,) and not torch.autograd.grad(value[0], pred)[0][1:].any()


@pytest.mark.parametrize("name", ONLY_LOSSES)
def test_reductions(name):
    each, total, mean = (
        evaluate(name, build(name, problem(), reduction=r), problem())[0]
        for r in ("none", "sum", "mean")
    )
    same((each.sum(), each.mean()), (total, mean))


@every_loss
@with_and_without_known_costs
@pytest.mark.parametrize("ratio", [0, 1])
def test_maximising_is_minimising_the_negative(name, known, ratio):
    low, high = problem("min", known), problem("max", -known, flip=-1)
    value, gradient = evaluate(name, build(name, low, solve_ratio=ratio), low)
    same(evaluate(name, build(name, high, solve_ratio=ratio), high, flip=-1), (value, -gradient))


@every_loss
def test_dtypes_and_autocast(name):
    dataset = problem(known=1)
    expected = evaluate(name, build(name, dataset), dataset)
    value, gradient = evaluate(name, build(name, dataset), dataset, dtype=torch.float64)
    assert value.dtype == gradient.dtype == torch.float64
    same((value.float(), gradient.float()), expected, rtol=1e-3, atol=1e-3)
    with torch.autocast("cpu", torch.bfloat16):
        value = call(
            name, build(name, dataset), dataset.costs[:4].clone().requires_grad_(), *dataset[:4][1:]
        )
    assert value.dtype == torch.float32
    for dtype in (torch.bfloat16, torch.float16):
        value, gradient = evaluate(name, build(name, dataset).to(dtype), dataset, dtype=dtype)
        assert gradient.dtype == dtype and value.isfinite().all()


@every_loss
@pytest.mark.parametrize("ratio", [0.5, "auto"])
def test_seeds_copies_and_exact_resume(name, ratio):
    dataset = problem(known=1)
    losses = []
    for _ in range(2):
        torch.manual_seed(3)
        losses.append(build(name, dataset, solve_ratio=ratio, seed=None))
    loss, twin = losses
    identical(
        steps(name, loss, dataset, range(0, 30, 6)), steps(name, twin, dataset, range(0, 30, 6))
    )

    torch.save(loss.state_dict(), file := io.BytesIO())
    resumed = build(name, dataset, solve_ratio=ratio, seed=99)
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    copies = resumed, copy.deepcopy(loss), pickle.loads(pickle.dumps(loss))
    expected = steps(name, loss, dataset, range(30, 90, 6))
    for other in copies:
        identical(steps(name, other, dataset, range(30, 90, 6)), expected)
        identical(other.state_dict(), loss.state_dict())
    assert 0 < loss.solver_calls


@every_loss
@pytest.mark.parametrize("ratio", [0.9, 1, "auto"])
def test_validation_changes_nothing(name, ratio):
    dataset = problem()
    loss = build(name, dataset, solve_ratio=ratio)
    before = loss.state_dict()
    with torch.no_grad():
        call(name, loss, -dataset.costs, *dataset[:][1:])
    evaluate(name, loss.eval(), dataset)
    identical(loss.state_dict(), before)
    steps(name, loss.train(), dataset, (10, 20, 30))
    assert len(loss.pool) > len(before["pool.starts"]) - 1


@every_loss
def test_bad_input_names_its_cause_and_spares_the_pool(name):
    dataset = problem()
    loss, (_, c, w, z) = build(name, dataset), dataset[:8]
    before = loss.state_dict()
    for bad in (np.nan, np.inf):
        pred = c.clone()
        pred[3, 2] = bad
        with pytest.raises(ValueError, match="pred_cost has .* row 3, column 2"):
            call(name, loss, pred, c, w, z)
    for pred, message in ((c[:0], "empty"), (c[:, 1:], r"expected \(rows, 8\)")):
        with pytest.raises(ValueError, match=message):
            call(name, loss, pred, c, w, z)
    if loss.labels:
        with pytest.raises(ValueError, match="has 8 rows; expected 1"):
            call(name, loss, c[:1], c, w, z)
    identical(loss.state_dict(), before)


@pytest.mark.parametrize("name", ONLY_LOSSES)
@with_and_without_known_costs
def test_the_value_has_the_gradient(name, known):
    dataset = problem(known=known)
    loss = build(name, dataset, pool=dataset.solver.options).eval()
    pred = torch.randn(4, 8, generator=torch.Generator().manual_seed(0)).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda p: call(name, loss, p, *dataset[:4][1:]), pred)


@every_loss
@pytest.mark.parametrize("sense, known, ratio", [("min", 0, 1), ("max", 1, 0.5)])
def test_training_lowers_regret(name, sense, known, ratio):
    dataset = problem(sense, known)
    loss = LOSSES[name](dataset.solver, solve_ratio=ratio, dataset=dataset, seed=0)
    torch.manual_seed(0)
    options = {"validation": dataset, "warm_start": False, "epochs": 12, "lr": 0.05}
    options["batch_size"] = 32
    use_costs = name not in ("CMAP", "CMAP margin", "CMAP soft")
    scores = fit(
        torch.nn.Linear(3, 8), dataset, loss, use_costs=use_costs, **options
    ).history.regret
    assert scores.min() < 0.7 * scores[0]


@with_and_without_known_costs
def test_spo_plus_bounds_regret_and_is_cmap(known):
    dataset = problem(known=known)
    pred, (_, c, w, z) = torch.randn(96, 8, generator=torch.Generator().manual_seed(0)), dataset[:]
    exact = func.SPOPlus(dataset.solver, reduction="none")(pred, c, w, z)
    assert (exact.numpy() >= regret(pred, dataset, "none") - 1e-5).all()
    spo, cmap = (build(n, dataset, solve_ratio=0, reduction="none") for n in ("SPOPlus", "CMAP"))
    same(spo(pred, c, w, z), cmap(2 * pred - c, w))
    assert (spo(pred, c, w, z) >= 0).all() and (cmap(pred, w, c) >= -1e-6).all()


@with_and_without_known_costs
@pytest.mark.parametrize("ratio", [0, 1])
def test_the_margin_matches_enumeration(known, ratio):
    dataset = problem(known=known)
    options, (_, _, w, _) = torch.tensor(dataset.solver.options).float(), dataset[:]
    pred = torch.randn(96, 8, generator=torch.Generator().manual_seed(0))
    apart = w[:, None] - options
    values = (apart[..., :8] * (pred[:, None] + 0.3 * apart[..., :8])).sum(2) + apart[..., 8:].sum(
        2
    )
    shared = {"reduction": "none", "solve_ratio": ratio, "pool": options[: 1 if ratio else None]}
    same(func.CMAP(dataset.solver, margin=0.3, **shared)(pred, w), values.amax(dim=1))
    if not ratio:
        soft = func.CMAP(dataset.solver, margin=0.3, temperature=2, **shared)
        distinct = np.unique(options, axis=0, return_index=True)[1]
        same(soft(pred, w), 2 * (values[:, distinct] / 2).exp().mean(dim=1).log())


def test_the_soft_form_has_both_limits():
    dataset = problem()
    shared = {"solve_ratio": 0, "dataset": dataset}
    for temperature, limit in ((1e7, "NCE"), (1e-7, "CMAP")):
        soft = func.CMAP(dataset.solver, temperature=temperature, **shared)
        expected = evaluate(limit, LOSSES[limit](dataset.solver, **shared), dataset)
        same(evaluate("CMAP", soft, dataset), expected, rtol=1e-4, atol=1e-4)


def test_multiplicative_noise_matches_its_closed_form():
    from scipy.stats import norm

    from epo_nb.solvers import TopK

    pred = torch.tensor([[2.0, 1.0]], requires_grad=True)
    options = {"multiplicative": True, "seed": 0}
    z = np.log(2) / np.sqrt(2)
    mean = func.DPO(TopK(2, 1, "min"), 200_000, **options)(pred)[0, 0]
    slope = norm.pdf(z) / np.sqrt(2)
    assert np.isclose(mean.item(), norm.cdf(-z), atol=0.005)
    assert np.allclose(torch.autograd.grad(mean, pred)[0], [-slope / 2, slope], atol=0.005)
    # Margrabe's formula for the option to exchange one lognormal for another.
    above, below = norm.cdf(z + np.sqrt(0.5)), norm.cdf(z - np.sqrt(0.5))
    loss = func.PFY(TopK(2, 1, "min"), 200_000, **options)(pred, [[1, 0]])
    assert np.isclose(loss.item(), 2 * above - below, atol=0.02)
    assert np.allclose(torch.autograd.grad(loss, pred)[0], [above, -below], atol=0.02)
