"""Results must not depend on how a job is split."""

import h5py


def assert_splits_agree(gpuproc, command, dates, *options):
    """Returns the datasets of the whole job."""
    with h5py.File(gpuproc.series(command, dates, *options, out="whole.h5").path) as file:
        whole = {name: item[()] for name, item in file.items() if "DIMENSION_LIST" in item.attrs}
    assert len(whole) > 1
    for shard in "0/2", "1/2":
        gpuproc.series(command, dates, *options, "--shard", shard, out="merged.h5")
    gpuproc.run("merge", "merged.h5", "--copy", "--no-sync")
    for split in None, "--chunk-rows 1", "--parts 3 --compress", "--max-memory 1M --threads 1":
        path = gpuproc.series(command, dates, *options, *split.split()).path if split else None
        with h5py.File(path or gpuproc.folder / "merged.h5") as file:
            for name, values in whole.items():
                assert file[name][()].tobytes() == values.tobytes(), (split, name)
    return whole
