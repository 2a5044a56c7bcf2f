"""Trains on a simulated device that refuses float64, as Apple's MPS does."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from epo_nb import data, func, solvers, train
from epo_nb.metrics import regret

_setup_privateuseone_for_python_backend("simulated")
DEVICE = torch.device("simulated", 0)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        if held.dtype == torch.float64:
            raise TypeError("this device has no float64")
        layout = held.shape, held.stride(), held.storage_offset()
        wrapper = cls._make_wrapper_subclass(cls, *layout, dtype=held.dtype, device=DEVICE)
        wrapper.held = held
        return wrapper

    def __deepcopy__(self, memo):
        twin = OnDevice(self.held.clone()).requires_grad_(self.requires_grad)
        vars(twin).update(vars(self), held=twin.held)
        return memo.setdefault(id(self), twin)

    def numpy(self, *, force=False):
        assert force, "a tensor on the device is no array"
        return self.held.detach().numpy()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return run(operation, args, kwargs or {})


def run(operation, args, kwargs):
    there = any(isinstance(leaf, OnDevice) for leaf in tree_leaves((args, kwargs)))
    if kwargs.get("device") is not None:
        there, kwargs = kwargs["device"].type == DEVICE.type, kwargs | {"device": "cpu"}
    plain_args, plain_kwargs = tree_map_only(OnDevice, lambda t: t.held, (args, kwargs))
    result = operation(*plain_args, **plain_kwargs)
    if not there:
        return result
    if operation._schema.is_mutable and isinstance(result, torch.Tensor):
        return kwargs.get("out", args[0])
    return tree_map_only(torch.Tensor, OnDevice, result)


class Simulation(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return run(operation, args, kwargs or {})


if __name__ == "__main__":
    torch.autograd.set_multithreading_enabled(False)
    grid, (x, c) = solvers.ShortestPath.grid(3, 3), data.shortest_path(100, 3, (3, 3), deg=2)
    for dtype in (torch.float32, torch.float64):
        dataset = data.DecisionDataset(grid, x, c, dtype=dtype)
        for options in ({}, {"use_costs": False}, {"loss": func.NCE}):
            with Simulation():
                model = torch.nn.Linear(3, 12, device=DEVICE)
                trained = train.fit(model, dataset, epochs=2, **options)
                assert trained.predictor.model.weight.device == DEVICE
                assert regret(trained, dataset) < 0.05
