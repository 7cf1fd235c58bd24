"""Keywords are spelled by their option's type, whatever its help says."""

from dataclasses import replace

import numpy as np
import pytest

import gpuproc
from gpuproc.descriptions import COMMANDS
from gpuproc.keywords import gives_array, texts_of

OPTIONS = {(c.name, keyword): option for c in COMMANDS for keyword, option in c.options.items()}


def outcome(option, value):
    try:
        return (
            "array" if gives_array(option, value) else b" ".join(texts_of(option, value)).decode()
        )
    except gpuproc.UsageError:
        return "refused"


@pytest.mark.parametrize("wording", ["", "A:B", "LO:HI", "ROWSxCOLUMNS", "K/N", "A,B", "FILE"])
def test_rewording_the_help_changes_nothing(wording):
    for option in OPTIONS.values():
        reworded = replace(option, placeholder=wording, help=wording)
        for value in (3, "a", (1, 2), [1, 2], range(4), [(1, 2), (3, 4)], np.arange(2)):
            assert outcome(reworded, value) == outcome(option, value), option.name


@pytest.mark.parametrize(
    "command, keyword, value, text",
    [
        ("spectrum", "band", (None, 5), ":5"),
        ("spectrum", "ranges", (1, 5), "1:5"),
        ("spectrum", "ranges", [1, 5], "array"),
        ("spectrum", "echo", (1, 5), "array"),
        ("spectrum", "rx_window", (1, 5), "1:5"),
        ("spectrum", "clutter", (1, 5), "1:5"),
        ("spectrum", "shard", (1, 5), "1/5"),
        ("spectrum", "png", ("a", "b"), "refused"),
        ("spectrum", "integrate", (1, 5), "refused"),
        ("search", "velocities", (-1, 5), "-1:5"),
        ("lags", "lags", (1, 9, 2), "1:9:2"),
        ("covariance", "boxcar", (3, 5), "3x5"),
        ("covariance", "planes", ("VV", "VH"), "VV,VH"),
        ("covariance", "planes", np.array(["VV", "VH"]), "VV,VH"),
        ("decompose", "products", ("pauli", "span"), "pauli,span"),
        ("simulate echo", "dc", (1, 2), "1,2"),
        ("simulate echo", "clutter", [(0, 9), (range(20, 30), 6)], "0:9 20:30,6"),
    ],
)
def test_each_type_has_its_spelling(command, keyword, value, text):
    assert outcome(OPTIONS[command, keyword], value) == text
