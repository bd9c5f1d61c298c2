"""Run benchmarks: `python -m benchmarks [--write] [NAME ...]`."""

import argparse
import compileall
import inspect
import os
import platform
import re
import subprocess
import tempfile
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import REPOSITORY, root_python

PAGE = REPOSITORY / "docs" / "performance.md"
HEADER = (
    "| Work | mvatool | Peer | Peer's | Ratio | Target | Check |\n|---|--:|---|--:|--:|--:|---|"
)


def table_row(row):
    ratio = row.theirs / row.ours
    target = f"{row.target:.3g}{' (missed)' if ratio < row.target else ''}" if row.target else ""
    ours, theirs = (f"{float(f'{value:.3g}'):g} {row.unit}" for value in (row.ours, row.theirs))
    ratio = f"{float(f'{ratio:.3g}'):g}"
    return f"| {' | '.join([row.work, ours, row.peer, theirs, ratio, target, row.check])} |"


def section(name):
    module = import_module(f"benchmarks.bench_{name}")
    lines = [f"## {inspect.getdoc(module)}\n", getattr(module, "HEADER", HEADER)]
    with tempfile.TemporaryDirectory() as folder:
        for row in module.run(Path(folder)):
            lines.append(row if isinstance(row, str) else table_row(row))
            print(lines[-1], flush=True)
    return "\n".join(lines)


def hardware():
    cpu = Path("/proc/cpuinfo").read_text()
    name, family = (re.search(f"{key}\\s*: (.*)", cpu)[1] for key in ("model name", "cpu family"))
    vectors = "AVX-512" if "avx512f" in cpu else "AVX2" if "avx2" in cpu else "no AVX2"
    root = subprocess.check_output([root_python().with_name("root-config"), "--version"], text=True)
    peers = "xgboost-cpu", "lightgbm", "catboost", "torch", "onnxruntime", "scikit-learn"
    return (
        f"Measured on {os.cpu_count()} cores of {name} (family {family}, {vectors}), with Python "
        f"{platform.python_version()}, ROOT {root.strip()},\n"
        f"{', '.join(f'{peer} {version(peer)}' for peer in peers)}."
    )


def replace_section(name, text):
    block = f"<!-- {name} -->\n{text}\n<!-- /{name} -->"
    pattern = f"<!-- {name} -->.*<!-- /{name} -->"
    page, found = re.subn(pattern, lambda _: block, PAGE.read_text(), flags=re.DOTALL)
    PAGE.write_text(page if found else f"{page}\n{block}\n")


def main():
    names = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(names))
    parser.add_argument("--write", action="store_true", help=f"update {PAGE.name}")
    arguments = parser.parse_args()
    compileall.compile_dir(REPOSITORY / "mvatool", quiet=1)
    for name in arguments.names or names:
        text = section(name)
        if arguments.write:
            replace_section(name, text)
            replace_section("hardware", hardware())


main()
