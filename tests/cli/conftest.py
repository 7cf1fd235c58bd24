import shutil

import pytest
from support.program import Program


@pytest.fixture
def gpuproc(tmp_path):
    yield Program(tmp_path)
    shutil.rmtree(tmp_path, ignore_errors=True)  # Some outputs are gigabytes.
