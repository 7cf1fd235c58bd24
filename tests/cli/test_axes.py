"""An echo's axes in any order give what the same pulses give as the rows of a matrix."""

from itertools import permutations

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference.pulsed import correlate
from support.formats import add_octave, column_major, pairs, whole_noise, write_matlab
from support.jobs import assert_same_values
from support.target import CODE, COMMANDS, GATES, ROW_FACTS, assert_finds_target, target_echo

SIZES = {"period": 3, "pulse": 8, "channel": 4, "sample": 64}
PERIOD_OPTION = {
    "spectrum": "integrate",
    "lags": "integrate",
    "search": "coherent",
    "pulse-doppler": "coherent",
}
DELAYS = [0, 7, 21, 51]
FEW_GATES = ["--ranges", "0,7,21,51"]


def arranged(rng, rows, axes):
    """`rows` as an array with these axes. They are channel 1, and the others hold noise."""
    order = [axis for axis in SIZES if axis in axes and axis != "channel"]
    if "period" in axes and "pulse" in axes:
        rows = rows.reshape(SIZES["period"], SIZES["pulse"], -1)
    if "channel" in axes:
        others = whole_noise(rng, SIZES["channel"] - 1, *rows.shape)
        rows, order = np.insert(others, 1, rows, axis=0), ["channel", *order]
    return rows.transpose([order.index(axis) for axis in axes])


def naming(axes):
    return ["--axes", ",".join(axes), *["--channels", 1] * ("channel" in axes)]


def codes(rng):
    return rng.choice(np.array([1, 1j, -1, -1j], "c8"), (24, len(CODE)))


def products(echo, tx):
    sent = np.broadcast_to(tx, (len(echo), tx.shape[-1]))
    return [correlate(row, code, np.array(DELAYS)) for row, code in zip(echo, sent, strict=True)]


def name_dimensions(source, names):
    with h5py.File(source, "a") as file:
        for dimension, name, size in zip(file["echo"].dims, names, file["echo"].shape, strict=True):
            file[name] = np.arange(size)
            file[name].make_scale(name)
            dimension.attach_scale(file[name])
    return source


@pytest.mark.parametrize(
    "others",
    ["pulse", "period", "channel"]
    + ["period,pulse", "period,channel", "pulse,channel", "period,pulse,channel"],
)
def test_every_order_of_the_axes(gpuproc, rng, others):
    rows = target_echo(rng)
    expected = products(rows, CODE)
    if others == "channel":
        rows, expected = rows[0], expected[0]
    for axes in permutations([*others.split(","), "sample"]):
        source = gpuproc.file(echo=arranged(rng, rows, axes), tx=CODE)
        out = gpuproc.process("correlate", source, *FEW_GATES, *naming(axes))
        assert_array_equal(out["S"], expected, str(axes))


@pytest.mark.parametrize("command", PERIOD_OPTION)
def test_a_period_axis_sets_the_length_of_a_period(gpuproc, rng, command):
    rows, option = target_echo(rng), PERIOD_OPTION[command]
    plain = gpuproc.file(ROW_FACTS, echo=rows, tx=CODE)
    expected = gpuproc.process(command, plain, *GATES, f"--{option}", 8)
    for axes in ("period", "pulse", "sample"), ("sample", "channel", "pulse", "period"):
        source = gpuproc.file(ROW_FACTS, echo=arranged(rng, rows, axes), tx=CODE)
        out = gpuproc.process(command, source, *GATES, *naming(axes))
        assert out.options[option] == 8 and out["pulses"].tolist() == [8, 8, 8]
        assert_same_values(out, expected)

    across = [*GATES, f"--{option}", 12, "--pulses", "3:"]
    out = gpuproc.process(command, source, *across, *naming(axes))
    assert_same_values(out, gpuproc.process(command, plain, *across))
    assert "multiple" in gpuproc.refuses(2, command, source, *GATES, *naming(axes), "--pulses=3:")


@pytest.mark.parametrize(
    "axes, tx_axes",
    [
        ("sample,pulse", "sample,pulse"),
        ("sample,channel,pulse", "sample,pulse"),
        ("channel,pulse,sample", "pulse,sample"),
        ("sample,pulse,period", "sample,pulse"),
        ("pulse,sample,period", "pulse,sample,period"),
        ("sample,channel,pulse,period", "sample,pulse,period"),
    ],
)
def test_a_code_for_each_pulse_follows_the_echo(gpuproc, rng, axes, tx_axes):
    axes, tx = axes.split(","), codes(rng)
    rows = target_echo(rng, code=tx)
    source = gpuproc.file(echo=arranged(rng, rows, axes), tx=arranged(rng, tx, tx_axes.split(",")))
    out = gpuproc.process("correlate", source, *FEW_GATES, *naming(axes))
    assert_array_equal(out["S"], products(rows, tx))


@pytest.mark.parametrize("command", COMMANDS)
def test_columns_with_their_own_codes_give_what_rows_do(gpuproc, rng, command):
    tx = codes(rng)
    rows = target_echo(rng, code=tx)
    columns = gpuproc.file(ROW_FACTS, echo=rows.T, tx=tx.T)
    out = gpuproc.process(command, columns, *GATES, "--axes", "sample,pulse", "--chunks", 3)
    plain = gpuproc.file(ROW_FACTS, echo=rows, tx=tx)
    assert_same_values(out, gpuproc.process(command, plain, *GATES, "--chunks", 3))


@pytest.mark.parametrize(
    "names, axes",
    [
        ("sample,pulse", "sample,pulse"),
        ("Fast_time,Pulse", "sample,pulse"),
        ("sample,period,channel,pulse", "sample,period,channel,pulse"),
    ],
)
def test_named_dimensions_need_no_option(gpuproc, rng, names, axes):
    rows = target_echo(rng)
    source = gpuproc.file(ROW_FACTS, echo=arranged(rng, rows, axes.split(",")), tx=CODE)
    name_dimensions(source, names.split(","))
    out = gpuproc.process("pulse-doppler", source, *GATES, *["--channels", 1] * ("channel" in axes))
    assert_finds_target(out)
    assert out.options["axes"] == axes and f"has the axes {axes}" in out.log


def test_the_option_overrides_the_names_of_dimensions(gpuproc, rng):
    source = gpuproc.file(ROW_FACTS, echo=target_echo(rng), tx=CODE)
    name_dimensions(source, ["sample", "pulse"])
    assert_finds_target(gpuproc.process("pulse-doppler", source, *GATES, "--axes", "pulse,sample"))


def test_a_slice_keeps_the_names_of_the_dimensions_left(gpuproc, rng):
    axes = ["sample", "channel", "pulse"]
    source = gpuproc.file(ROW_FACTS, echo=arranged(rng, target_echo(rng), axes), tx=CODE)
    name_dimensions(source, axes)
    assert_finds_target(gpuproc.process("pulse-doppler", source, *GATES, "--echo", "echo[:,1,:]"))


@pytest.mark.parametrize("command", COMMANDS)
def test_three_unnamed_axes_are_refused_with_an_example(gpuproc, rng, command):
    source = gpuproc.file(ROW_FACTS, echo=whole_noise(rng, 3, 8, 64), tx=CODE)
    assert "--axes channel,pulse,sample" in gpuproc.refuses(2, command, source, *GATES)


def test_a_last_axis_of_two_holds_i_and_q_unless_it_is_named(gpuproc, rng):
    rows = target_echo(rng)
    source = gpuproc.file(echo=pairs(rows.T), tx=CODE)
    out = gpuproc.process("correlate", source, *FEW_GATES, "--axes", "sample,pulse")
    assert_array_equal(out["S"], products(rows, CODE))
    out = gpuproc.process("correlate", source, *FEW_GATES, *naming(["sample", "pulse", "channel"]))
    assert_array_equal(out["S"], products(rows.imag, CODE))

    two_channels = np.stack([whole_noise(rng, *rows.shape), rows], -1)
    for stored in two_channels, pairs(two_channels, "i2"):
        words = [*FEW_GATES, *naming(["pulse", "sample", "channel"])]
        out = gpuproc.process("correlate", gpuproc.file(echo=stored, tx=CODE), *words)
        assert_array_equal(out["S"], products(rows, CODE))


@pytest.mark.parametrize(
    "axes, words",
    [
        ("sample,sample", "no axis twice"),
        ("pulse,channel", "must name sample"),
        ("pulse,range", "range"),
        ("sample", "names 1 ax"),
        ("channel,pulse,sample", "names 3 axes"),
        ("pulse,,sample", "--axes"),
    ],
)
def test_lists_that_do_not_fit(gpuproc, rng, axes, words):
    source = gpuproc.file(echo=target_echo(rng), tx=CODE)
    assert words in gpuproc.refuses(2, "spectrum", source, *GATES, "--axes", axes)


def saved_by(program, folder, echo):
    """A file in which `program` shows `echo` with this shape, and the code as a column."""
    variables = {"echo": echo, "tx": CODE[:, None]}
    if program == "MATLAB":
        return write_matlab(folder / "echo.mat", **variables, **ROW_FACTS)
    with h5py.File(folder / "echo.h5", "w") as file:
        for name, values in variables.items():
            add_octave(file, name, "complex matrix", column_major(values))
        for name, value in ROW_FACTS.items():
            add_octave(file, name, "scalar", value)
    return folder / "echo.h5"


@pytest.mark.parametrize("program", ["MATLAB", "Octave"])
def test_a_matrix_that_fits_both_ways_needs_its_axes(gpuproc, rng, program):
    rows = target_echo(rng, pulses=56)
    for echo, axes in (rows.T, "sample,pulse"), (rows, "pulse,sample"):
        source = saved_by(program, gpuproc.folder, echo)
        assert f"--axes {axes}" in gpuproc.refuses(2, "pulse-doppler", source, *GATES)
        assert_finds_target(gpuproc.process("pulse-doppler", source, *GATES, "--axes", axes))


@pytest.mark.parametrize("program", ["MATLAB", "Octave"])
def test_a_matrix_that_fits_one_way_needs_no_option(gpuproc, rng, program):
    rows = target_echo(rng)
    assert_finds_target(
        gpuproc.process("pulse-doppler", saved_by(program, gpuproc.folder, rows), *GATES)
    )
    source = saved_by(program, gpuproc.folder, rows.T)
    out = gpuproc.process("search", source, *GATES, "--coherent", 24)
    assert_finds_target(out)
    assert out.options["axes"] == "sample,pulse" and "only the columns" in out.log


def test_a_matlab_cube_has_the_axes_that_matlab_shows(gpuproc, rng):
    axes = ["sample", "channel", "pulse"]
    source = saved_by("MATLAB", gpuproc.folder, arranged(rng, target_echo(rng), axes))
    assert_finds_target(gpuproc.process("pulse-doppler", source, *GATES, *naming(axes)))


@pytest.mark.parametrize("last", ["channel", "pulse"])
def test_a_named_last_axis_of_two_holds_no_i_and_q_in_tx_either(gpuproc, rng, last):
    if last == "channel":
        echo, tx = pairs(target_echo(rng)), pairs(target_echo(rng))
        plain, words = gpuproc.file(echo=echo[..., 1], tx=tx[..., 1]), ["--tx-window", "0:13"]
        axes = ["pulse", "sample", "channel"]
    else:
        echo, tx = target_echo(rng, pulses=2).real.T, codes(rng)[:2].real.T
        plain, words, axes = gpuproc.file(echo=echo.T, tx=tx.T), [], ["sample", "pulse"]
    words += [*GATES, "--tx", "tx"]
    out = gpuproc.process("correlate", gpuproc.file(echo=echo, tx=tx), *words, *naming(axes))
    assert_same_values(out, gpuproc.process("correlate", plain, *words))
