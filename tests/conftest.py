import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(20130313)


@pytest.fixture
def samples():
    """The folder of public sample files, which are not part of the project."""
    if not os.environ.get("GPUPROC_SAMPLES"):
        pytest.skip("GPUPROC_SAMPLES is not set")
    return Path(os.environ["GPUPROC_SAMPLES"]).resolve()
