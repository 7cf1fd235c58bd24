import h5py
import numpy as np
import pytest
from reference import noise, relative_error
from reference.pulsed import correlate


def pulse(rng, gates=17, length=1025, sr=3):
    ranges = rng.integers(0, 100, gates)
    return dict(echo=noise(rng, length + 99 * sr), tx=noise(rng, length), ranges=ranges, sr=sr)


def expected(data):
    return correlate(data["echo"], data["tx"], data["ranges"] * data["sr"])


@pytest.mark.parametrize("gates, length", [(1, 1), (17, 1025), (70001, 3), (3, 70001)])
def test_sizes_that_no_block_divides(gpuproc, rng, gates, length):
    data = pulse(rng, gates, length)
    out = gpuproc.process("correlate", gpuproc.file(**data), "--chunks", 1)
    assert out["S"].dtype == np.complex64
    np.testing.assert_allclose(out["S"], expected(data), rtol=1e-6)
    np.testing.assert_array_equal(out["ranges"], data["ranges"])


def test_conj_conjugates_only_tx(gpuproc, rng):
    data = pulse(rng)
    out = gpuproc.process("correlate", gpuproc.file(**data), "--conj")
    assert relative_error(out["S"], expected(data | {"tx": data["tx"].conj()})) < 2e-7


@pytest.mark.parametrize("tx_shape", [(33,), (5, 33)])
def test_each_row_of_a_2d_echo_is_a_pulse(gpuproc, rng, tx_shape):
    data = pulse(rng, 7, 33) | {"echo": noise(rng, 5, 330), "tx": noise(rng, *tx_shape)}
    out = gpuproc.process("correlate", gpuproc.file(**data), "--chunk-rows", 4)
    assert out["S"].shape == (5, 7, 33)
    assert out.report["chunk_count"] == 9
    assert relative_error(out["S"], expected(data)) < 2e-7


def test_stored_types_do_not_change_the_result(gpuproc, rng):
    data = pulse(rng)
    plain = gpuproc.process("correlate", gpuproc.file(**data))["S"]
    changes = [{"ranges": data["ranges"].astype(t)} for t in ("i4", "u1", "u8", "f8", ">i2")]
    changes += [{name: data[name].astype(complex)} for name in ("echo", "tx")]
    changes += [{"echo": data["echo"].reshape(shape)} for shape in ((1, -1), (-1, 1))]
    for change in changes:
        out = gpuproc.process("correlate", gpuproc.file(**data | change))
        assert out["S"].tobytes() == plain.tobytes(), change


@pytest.mark.parametrize("gates", [1, 2, 999, 1000, 1001])
def test_any_split_gives_the_same_bits(gpuproc, rng, gates):
    source = gpuproc.file(**pulse(rng, gates, 77))
    whole = gpuproc.process("correlate", source, "--chunks", 1)
    thirds = gpuproc.process("correlate", source, "--chunks", 3)
    assert (whole.report["chunk_count"], whole.report["chunk_rows"]) == (1, gates)
    assert thirds.report["chunk_count"] == min(3, gates)
    assert thirds.report["chunk_rows"] == -(-gates // 3)
    others = [("--chunk-rows", 1), ("--chunk-rows", 7), ("--max-memory", "20K"), ("--threads", 5)]
    for out in [thirds, *(gpuproc.process("correlate", source, *o) for o in others)]:
        assert out["S"].tobytes() == whole["S"].tobytes()


def test_flags_name_inputs_and_replace_values(gpuproc, rng):
    data = pulse(rng)
    source = gpuproc.file(**{"a/voltage": data["echo"], "sr": 99})
    codes = gpuproc.file(code=data["tx"])
    flags = ["--echo", "/a/voltage", "--tx", f"{codes}:/code", "--ranges", "1:3:0.5", "--sr", 4]
    out = gpuproc.process("correlate", source, *flags)
    assert relative_error(out["S"], correlate(data["echo"], data["tx"], [4, 6, 8, 10])) < 2e-7
    assert list(out["ranges"]) == [1, 1.5, 2, 2.5]


@pytest.mark.parametrize(
    "change, words",
    [
        ({"ranges": [0, 100]}, ["gate 1", "0 to 99"]),
        ({"ranges": [-1]}, ["gate 0", "outside"]),
        ({"ranges": [2**40]}, ["gate 0", "0 to 99"]),
        ({"ranges": [1, 2, 1.5]}, ["gate 2", "whole"]),
        ({"ranges": [np.nan]}, ["gate 0"]),
        ({"sr": 0}, ["sr"]),
        ({"sr": None}, ["--sr"]),
        ({"tx": None}, ["'tx'", "--tx", "/echo"]),
        ({"tx": np.ones((4, 9), "c8")}, ["4 pulses"]),
        ({"tx": np.ones(9999, "c8")}, ["9999"]),
        ({"echo": np.ones(2000, [("x", "f4"), ("y", "f4")])}, ["/echo", "x, y"]),
    ],
)
def test_bad_input_is_refused_with_its_cause(gpuproc, rng, change, words):
    data = {name: value for name, value in (pulse(rng) | change).items() if value is not None}
    message = gpuproc.refuses(3, "correlate", gpuproc.file(**data))
    assert all(word in message for word in words), message


@pytest.mark.large
def test_an_output_past_4_gib_is_right_to_the_last_element(gpuproc, rng):
    data = pulse(rng, 21500, 25000)
    out = gpuproc.process("correlate", gpuproc.file(**data))
    assert out.report["output_bytes"] > 2**32
    rows = [0, 10737, 10738, 21474, 21475, 21499]  # Around 2 GiB and 4 GiB.
    with h5py.File(out.path) as file:
        actual = file["S"][rows]
    np.testing.assert_allclose(actual, expected(data | {"ranges": data["ranges"][rows]}), rtol=1e-6)
