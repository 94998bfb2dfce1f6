"""The few array operations that differ between NumPy, SciPy's sparse arrays and PyTorch."""

import sys
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias, TypeGuard

import numpy as np
from scipy import sparse

from kernscope._runtime.extras import require
from kernscope.errors import InputError

if TYPE_CHECKING:
    import dask.array
    import torch

Sparse: TypeAlias = sparse.csr_array
Tensor: TypeAlias = "torch.Tensor"
DaskArray: TypeAlias = "dask.array.Array"
Array: TypeAlias = "np.ndarray | Sparse | Tensor | DaskArray"
Device: TypeAlias = "torch.device | None"


def is_sparse(array: object) -> TypeGuard[Sparse]:
    return sparse.issparse(array)


def is_tensor(array: object) -> TypeGuard[Tensor]:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def is_dask(array: object) -> TypeGuard[DaskArray]:
    return hasattr(array, "__dask_graph__")


def namespace(array: Array) -> ModuleType:
    """The module whose `exp`, `sqrt`, `where` and so on work on this array."""
    return sys.modules["torch"] if is_tensor(array) else np


def to_host(array: Array) -> Array:
    return array.detach().cpu().numpy() if is_tensor(array) else array


def fetched(array: Array) -> Array:
    return array.compute() if is_dask(array) else array


def to_dense(array: Array) -> np.ndarray:
    return array.toarray() if is_sparse(array) else to_host(array)


def to_device(array: Array, device: Device) -> Array:
    """`array` as a tensor on `device`, or on the host if that is None."""
    if device is None:
        return to_host(array)
    if is_tensor(array):
        return array.to(device)
    return sys.modules["torch"].tensor(to_dense(array), device=device)


def like(values: np.ndarray, array: Array) -> Array:
    """Host `values`, moved to wherever `array` lies."""
    return to_device(values, array.device) if is_tensor(array) else values


def cast(array: Array, dtype: type[np.floating]) -> Array:
    if is_tensor(array):
        return array.to(getattr(namespace(array), dtype.__name__))
    return array.astype(dtype, copy=False)


def product(a: Array, b: Array) -> Array:
    """`a @ b` at their own precision, whatever PyTorch has been told to save on elsewhere."""
    if not (is_tensor(a) and is_tensor(b)):
        return a @ b
    # Neither TF32 nor autocast touches float64, and the user's settings stay as they are.
    if _rounds_products(a.device):
        return (a.double() @ b.double()).to(a.dtype)
    return a @ b


def _rounds_products(device: "torch.device") -> bool:
    torch = sys.modules["torch"]
    backend = torch.backends.cuda if device.type == "cuda" else torch.backends.mkldnn
    # From PyTorch 2.9 each backend has a setting of its own.
    precision = getattr(getattr(backend, "matmul", None), "fp32_precision", None)
    reduced = (precision or torch.get_float32_matmul_precision()) not in ("none", "ieee", "highest")
    return reduced or torch.is_autocast_enabled(device.type)


def concatenate(arrays: list[Array]) -> Array:
    if len(arrays) == 1:
        return arrays[0]
    if is_sparse(arrays[0]):
        return sparse.vstack(arrays, format="csr")
    return namespace(arrays[0]).concatenate(arrays)


def slices(count: int, step: int) -> list[slice]:
    """Cut `count` rows into stretches of `step`. The last may be shorter."""
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def resolve_device(device: object) -> Device:
    """None for the NumPy backend, or a torch device that is present.

    "cpu" is NumPy; `torch.device("cpu")` runs the PyTorch backend without a GPU.
    """
    if device is None or (isinstance(device, str) and device == "cpu"):
        return None
    try:
        torch = require("torch", "gpu")
        resolved = torch.device(device)
        torch.zeros(1, dtype=torch.float64, device=resolved).cpu()
    except (ImportError, RuntimeError, AssertionError, TypeError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"device={device!r} is not available here: {reason}") from error
    return resolved
