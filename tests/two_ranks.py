"""One rank of a data-parallel run, with its own data, starting pool and coin."""

import os
import sys

import torch
from torch import distributed, nn

from epo_nb import data, func, solvers


class WithLoss(nn.Module):
    def __init__(self, loss):
        super().__init__()
        self.linear, self.norm, self.loss = nn.Linear(3, 112), nn.BatchNorm1d(3), loss

    def forward(self, x, c, w):
        pred = self.linear(self.norm(x))
        return self.loss(pred, w) if self.loss.labels else (self.loss(pred) * c).sum()


def train(kind, rank, **options):
    grid = solvers.ShortestPath.grid(8, 8)
    dataset = data.DecisionDataset(grid, *data.shortest_path(160, 3, (8, 8), 4, 0.5, seed=rank))
    loss = kind(grid, solve_ratio=0.5, dataset=dataset.take(slice(8)), seed=rank, **options)
    model, solved = nn.parallel.DistributedDataParallel(WithLoss(loss)), []
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for x, c, w, _ in torch.utils.data.DataLoader(dataset, batch_size=8):
        calls = loss.solver_calls
        optimizer.zero_grad()
        model(x, c, w).backward()
        optimizer.step()
        solved.append(loss.solver_calls > calls)
        if rank == 0:  # validation on one rank must not wait for the other
            with torch.no_grad():
                model.module(x, c, w)
    return {
        "pool": loss.pool.solutions,
        "weight": model.module.linear.weight.data,
        "solved": solved,
    }


def overflow_on_one_rank(kind, rank):
    """As under a gradient scaler. The pools must stay equal, and no rank may wait for ever."""
    grid, rng = solvers.ShortestPath.grid(8, 8), torch.Generator().manual_seed(rank)
    layer = kind(grid, pool=grid.solve(torch.ones(1, 112))[0], seed=rank)
    for step in range(3):
        pred, costs = torch.rand(2, 4, 112, generator=rng)
        scale = torch.inf if (step, rank) == (1, 0) else 1
        (scale * layer(pred.requires_grad_()) * costs).sum().backward()
    return layer.pool.solutions


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    rank = distributed.get_rank()
    results = [train(kind, rank) for kind in (func.NCE, func.CMAP, func.DBB)]
    results.append(train(func.CMAP, rank, margin=0.1, temperature=1))
    torch.save(results, f"{sys.argv[1]}/{rank}")
    pools = [overflow_on_one_rank(kind, rank) for kind in (func.DBB, func.IMLE)]
    torch.save(pools, f"{sys.argv[1]}/overflow {rank}")
    distributed.barrier()
    os._exit(0)  # gloo's threads sometimes abort a process while its interpreter shuts down
