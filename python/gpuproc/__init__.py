"""Radar and SAR processing on a GPU or the CPU: a function for each command of the program.

maps = gpuproc.spectrum("echo.h5", integrate=100, window="hann")  # an xarray.Dataset
report = gpuproc.covariance("scene.h5", "c3.h5", looks=(4, 4))  # writes a file
"""

import _gpuproc_program

from gpuproc import _native
from gpuproc.commands import *  # noqa: F403
from gpuproc.errors import DeviceError as DeviceError
from gpuproc.errors import Error as Error
from gpuproc.errors import InputError as InputError
from gpuproc.errors import OutputError as OutputError
from gpuproc.errors import UsageError as UsageError
from gpuproc.jobs import release as release

__version__ = _native.version()

_native.describe_host(_gpuproc_program.library_folders(), _gpuproc_program.PROGRAM)
