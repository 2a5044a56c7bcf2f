"""An exact search for the smallest ICON instance, so that the peer's tuning ends in minutes."""

import numba
import numpy as np

from epo_nb import solvers

MOST_PLACEMENTS = 20_000  # a few price curves would take billions; those go to the MILP


@numba.njit
def _place(
    task, paid, starts, best, best_starts, bills, order, rest, durations, usages, room, work
):
    work[0] += 1
    if work[0] > MOST_PLACEMENTS:
        return -np.inf
    if task == len(bills):
        best_starts[:] = starts
        return paid
    for start in order[task]:
        if not paid + bills[task, start] + rest[task + 1] < best - 1e-9:
            break
        for machine in room:
            free = machine[start : start + durations[task]]
            if (
                free.min() >= usages[task]
                and paid + bills[task, start] + rest[task + 1] < best - 1e-9
            ):
                free -= usages[task]
                starts[task], state = start, (bills, order, rest, durations, usages, room, work)
                best = _place(
                    task + 1, paid + bills[task, start], starts, best, best_starts, *state
                )
                free += usages[task]
    return best


def schedule_search(tasks, capacities):
    program = solvers.energy_scheduling(tasks, capacities, backend="gurobi")
    tasks, slots = tasks.sort_values("usage", ascending=False), np.arange(48)
    duration, earliest, latest, power, usage = tasks.to_numpy().T[..., None]
    energy = (
        power[..., None] / 2 * ((slots[:, None] <= slots) & (slots < (slots + duration)[..., None]))
    )
    barred = np.where((slots >= earliest) & (slots + duration <= latest), 0, np.inf)
    sizes = duration[:, 0].astype(int), usage[:, 0].copy()

    def cheapest(prices):
        # Every schedule uses the same energy. In these units, round-off cannot hide a tie.
        prices = (prices - prices.min()) / (np.ptp(prices) or 1)
        bills, (starts, best) = energy @ prices + barred, np.zeros((2, len(tasks)), int)
        rest = np.append(bills.min(axis=1)[::-1].cumsum()[::-1], 0)
        room = np.repeat(capacities[:, None], 48, axis=1)
        work = np.zeros(1, int)
        _place(0, 0.0, starts, np.inf, best, bills, bills.argsort(axis=1), rest, *sizes, room, work)
        if work[0] > MOST_PLACEMENTS:
            return program.solve(prices)[0]
        return energy[np.arange(len(tasks)), best].sum(axis=0)

    return solvers.from_function(cheapest, 48)
