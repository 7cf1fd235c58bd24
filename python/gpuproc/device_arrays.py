"""Takes arrays on a GPU where they are, and hands results back there, both by DLPack."""

import math
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from gpuproc import _native

DLPACK_CUDA = 2
DLPACK_CUDA_MANAGED = 13
LEGACY_STREAM = 1
"""An array's library makes this stream wait for its own, and a job waits for this one."""
MOST_AXES = 8


def gpu_of(array: Any) -> int | None:
    if not hasattr(array, "__dlpack_device__") or isinstance(array, np.ndarray):
        return None
    kind, number = array.__dlpack_device__()
    return int(number) if kind in (DLPACK_CUDA, DLPACK_CUDA_MANAGED) else None


def plain_tensor(tensor: Any) -> Any:
    """One of PyTorch's, with its values as they are stored, in a type that NumPy has too."""
    wider = {"torch.bfloat16": tensor.float, "torch.complex32": tensor.cfloat}
    return wider.get(str(tensor.dtype), tensor.detach)().detach().resolve_conj().resolve_neg()


def lent(array: Any) -> _native.Tensor | None:
    """None for an array that must pass through the host."""
    if array.ndim > MOST_AXES or getattr(array.dtype, "names", None):
        return None
    own_gpu: AbstractContextManager[object] = nullcontext()
    if hasattr(array, "resolve_conj"):
        own_gpu, array = sys.modules["torch"].cuda.device(array.device), plain_tensor(array)
    if str(array.dtype).endswith("float16"):
        array = array.float() if hasattr(array, "float") else array.astype("float32")
    with own_gpu:
        tensor = _native.Tensor(array.__dlpack__(stream=LEGACY_STREAM))
    return tensor if tensor.type else None


def to_host(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(to_host, value))
    return np.asarray(value) if isinstance(value, DeviceArray) else value


class DeviceArray(NDArrayOperatorsMixin):
    """A result on a GPU. CuPy, PyTorch and JAX take it, or a slice of it, without a copy.

    NumPy's and xarray's functions work on a copy on the host.
    """

    def __init__(self, tensor: _native.Tensor) -> None:
        self._tensor = tensor
        self._offset = 0
        self.dtype = np.dtype(tensor.type)
        self.shape = tuple(tensor.shape)
        self.strides = tuple(tensor.strides)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"DeviceArray({self.shape}, {self.dtype}, cuda:{self._tensor.gpu})"

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "data": (self._tensor.address + self._offset, False),
            "shape": self.shape,
            "strides": self.strides,
            "typestr": self.dtype.str,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA, self._tensor.gpu

    def __dlpack__(self, *, stream: object = None, **wishes: Any) -> Any:
        """The job has ended, so no stream needs to wait."""
        return self._tensor.view(self._offset, self.shape, self.strides).__dlpack__(**wishes)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an array on a GPU must be copied for NumPy")
        last = sum(
            (count - 1) * stride for count, stride in zip(self.shape, self.strides, strict=True)
        )
        span = np.empty(last + self.dtype.itemsize if self.size else 0, np.uint8)
        self._tensor.download(self._offset, span)
        values: NDArray[Any] = np.ndarray(self.shape, self.dtype, span, strides=self.strides)
        return np.asarray(values, dtype, order="C")

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (np.asarray(self),)

    def __getitem__(self, key: Any) -> Any:
        keys = key if isinstance(key, tuple) else (key,)
        if not all(map(is_forward_index, keys)):
            return np.asarray(self)[key]
        # NumPy works out the view, which touches none of its values.
        whole = self.__cuda_array_interface__
        outline = np.asarray(SimpleNamespace(__array_interface__=whole))
        part = outline[keys if Ellipsis in keys else (*keys, ...)]
        view = DeviceArray(self._tensor)
        view._offset = part.ctypes.data - self._tensor.address
        view.shape, view.strides = part.shape, part.strides
        return view

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        return function(*to_host(args), **{name: to_host(v) for name, v in keywords.items()})

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **keywords: Any) -> Any:
        if any(isinstance(out, DeviceArray) for out in keywords.get("out", ())):
            return NotImplemented
        return self.__array_function__(getattr(ufunc, method), (), args, keywords)

    def __getattr__(self, name: str) -> Any:
        """The methods by which xarray and its users read any array."""
        if name in ("T", "astype", "conj", "imag", "item", "real", "reshape", "transpose"):
            return getattr(np.asarray(self), name)
        raise AttributeError(f"a DeviceArray has no {name}; pass it to cupy.asarray or np.asarray")


def is_forward_index(key: object) -> bool:
    if isinstance(key, slice):
        return key.step is None or key.step > 0
    is_number = isinstance(key, int | np.integer) and not isinstance(key, bool)
    return is_number or key is None or key is Ellipsis
