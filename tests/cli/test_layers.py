import pytest

from layers import fault, faults


def test_includes_follow_the_layers():
    assert list(faults()) == []


@pytest.mark.parametrize(
    "path, header",
    [
        ("lib/core/a.cpp", "io/format.hpp"),
        ("lib/io/a.cpp", "device/device.hpp"),
        ("lib/ops/a.cpp", "job/request.hpp"),
        ("lib/ops/a.cpp", "selftest/check.hpp"),
        ("lib/job/a.cpp", "ops/pulsed/search/search.hpp"),
        ("apps/gpuproc/a.cpp", "kernels/fft/fft.hpp"),
        ("lib/plot/a.cpp", "H5Cpp.h"),
        ("lib/ops/pulsed/inputs/a.cpp", "ops/pulsed/reader/pulse_reader.hpp"),
        ("lib/ops/pulsed/cleaning/a.cpp", "ops/pulsed/periods/periods.hpp"),
        ("lib/ops/pulsed/lags/a.cpp", "ops/pulsed/search/detect/period.hpp"),
        ("lib/ops/pulsed/a.cpp", "ops/pulsed/inputs/pulse_train.hpp"),
        ("lib/ops/pulsed/new/a.cpp", "ops/pulsed/inputs/pulse_train.hpp"),
        ("lib/new/a.cpp", "core/index.hpp"),
    ],
)
def test_the_check_finds_a_wrong_include(path, header):
    assert fault(path, header)
