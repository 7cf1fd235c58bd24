"""Makes a NumPy array of anything that holds one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuproc.device_arrays import plain_tensor
from gpuproc.errors import InputError


def on_host(array: Any) -> NDArray[Any]:
    """Neither PyTorch nor CuPy is imported for this."""
    if hasattr(array, "resolve_conj"):
        array = plain_tensor(array).numpy(force=True)
    elif hasattr(array, "__cuda_array_interface__") and hasattr(array, "get"):
        array = array.get(order="A")
    elif np.ma.is_masked(array):
        array = array.astype(np.result_type(array.dtype, np.float32)).filled(np.nan)
    try:
        return np.asarray(array)
    except (TypeError, ValueError) as error:
        raise InputError(f"a {type(array).__name__} is no array: {error}") from error
