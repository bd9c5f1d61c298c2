"""Run a target under atheris, with the kernels' indices checked.

    python -m tests.fuzz TARGET [--models FILE...] [libFuzzer's options, or a saved input]

An input that crashes, takes 30 s or needs 2 GB is saved in the current folder.
"""

import argparse
import gzip
import logging
import os
import sys
import tempfile
from pathlib import Path

import atheris

os.environ["NUMBA_BOUNDSCHECK"] = "1"
LIMITS = ["-max_total_time=60", "-timeout=30", "-rss_limit_mb=2000", "-len_control=0"]
# numba cannot compile instrumented code.
KERNELS = [f"mvatool.kernels.{path.stem}" for path in Path("mvatool/kernels").glob("*.py")]

with atheris.instrument_imports(include=["mvatool"], exclude=KERNELS):
    from tests.fuzz import targets

    import mvatool.interop.reading  # noqa: F401  # isort: skip

parser = argparse.ArgumentParser(usage=__doc__, add_help=False)
parser.add_argument("target", choices=targets.TARGETS)
parser.add_argument("--models", nargs="+", type=Path, default=[])
arguments, for_libfuzzer = parser.parse_known_args()
for path in arguments.models:
    content = path.read_bytes()
    targets.MODELS.append(gzip.decompress(content) if path.suffix == ".gz" else content)
logging.disable()


def run(data):
    provider = atheris.FuzzedDataProvider(data)

    def pick(options):
        return options[provider.ConsumeIntInRange(0, len(options) - 1)]

    targets.is_accepted(targets.TARGETS[arguments.target], pick, Path(folder))


with tempfile.TemporaryDirectory() as folder:
    atheris.Setup([sys.argv[0], *LIMITS, "-max_len=64", *for_libfuzzer], run)
    atheris.Fuzz()
