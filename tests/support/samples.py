"""Files of samples, and a job by which to compare them."""

import json

STREAM = ["--ipp", 50, "--tx-window", "0:7", "--ranges", "8:40:3"]


def write_sigmf(folder, data, datatype, captures=({"sample_start": 0},), **facts):
    def core(fields):
        return {f"core:{name}": value for name, value in fields.items()}

    description = {
        "global": core({"datatype": datatype, "version": "1.2.0"} | facts),
        "captures": [core(capture) for capture in captures],
        "annotations": [],
    }
    (folder / facts.get("dataset", "x.sigmf-data")).write_bytes(data)
    (folder / "x.sigmf-meta").write_text(json.dumps(description))
    return "x.sigmf-meta"


def products(gpuproc, source, *options):
    return gpuproc.process("correlate", source, *STREAM, *options)["S"]


def in_hdf5(gpuproc, samples):
    return products(gpuproc, gpuproc.file(echo=samples))
