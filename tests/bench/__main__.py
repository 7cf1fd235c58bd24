"""Times gpuproc beside its peers and the machine's limits, and checks every result it times.

    python3 tests/bench [--folder DIR] [SUITE...]

A suite is a file suite_<name>.py here, with a function run(bench). GPU rows need CuPy and PyTorch.
"""

import argparse
import importlib
import json
import sys
import tempfile
import traceback
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))


def free_gpu_caches():
    """A suite must not starve the next one, or gpuproc itself, of device memory."""
    if "cupy" in sys.modules:
        sys.modules["cupy"].get_default_memory_pool().free_all_blocks()
    if "torch" in sys.modules:
        sys.modules["torch"].cuda.empty_cache()


def main():
    from bench.harness import Bench, run
    from support.program import BINARY

    names = sorted(path.stem.removeprefix("suite_") for path in HERE.glob("suite_*.py"))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", nargs="*", default=names, help=", ".join(names))
    parser.add_argument("--folder", help="where files are written; needs 25 GB")
    arguments = parser.parse_args()

    machine = json.loads(run(BINARY, "devices", "--json"))
    gpus = [gpu["name"] for gpu in machine["gpus"]]
    print(f"{machine['cpu']['name']}, {machine['cpu']['threads']} threads;", *gpus or ["no GPU"])
    failed = False
    for name in arguments.suites:
        print(f"\n| {name} | gpuproc | Beside | Outcome | Target |\n|---|---|---|---|---|")
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            bench = Bench(Path(folder), ["cpu", "cuda"] if gpus else ["cpu"])
            try:
                importlib.import_module(f"bench.suite_{name}").run(bench)
            except Exception:
                traceback.print_exc()
                failed = True
        free_gpu_caches()
    return int(failed)


sys.exit(main())
