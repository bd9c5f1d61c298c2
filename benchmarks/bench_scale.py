"""Applying at scale

Peak memory of `mvatool apply` on two threads, for each format; its cost on many small files; and
two Dask workers against one, start-up included. ROOT inputs have 28 branches, and tables have 4.
"""

import shutil

import numpy as np
import pyarrow.csv
import pyarrow.parquet

from benchmarks.harness import MVATOOL, Row, process_peak, process_seconds
from benchmarks.ntuples import BARE_READ, BLOCK, columns, scores_in, train_forest, write_root


def write_input(path, events):
    if path.suffix == ".root":
        return write_root(path, events)
    table = pyarrow.table(columns(BLOCK, 4))
    if path.suffix == ".parquet":
        whole = pyarrow.concat_tables([table] * (events // BLOCK))
        pyarrow.parquet.write_table(whole, path, use_dictionary=False)
        return path
    pyarrow.csv.write_csv(table, path)
    rows = path.read_bytes().partition(b"\n")[2]
    with path.open("ab") as file:
        file.writelines([rows] * (events // BLOCK - 1))
    return path


def apply(model, *arguments):
    return [*MVATOOL, "apply", model, "--force", *arguments]


def memory(folder, wide, narrow):
    for source, result in ((".root", ".csv"), (".csv", ".parquet"), (".parquet", ".root")):
        path, output, peaks = folder / f"in{source}", folder / f"out{result}", []
        for millions in (2, 20):
            command = apply(
                wide if source == ".root" else narrow, write_input(path, millions * 10**6)
            )
            peaks.append(process_peak([*command, "-o", output, "--threads", 2])[1])
        path.unlink()
        work, check = f"20 million events, {source} to {result}", f"{peaks[0]:.0f} MB for 2 million"
        yield Row(work, peaks[1], "the limit", 500, 1, check, "MB")


def small_files(folder, model):
    first = write_root(folder / "small.root", 1000)
    paths = [shutil.copy(first, folder / f"small{k}.root") for k in range(1000)]
    bare = process_seconds([*BARE_READ, *paths], 1)
    for work, output in (("one output", "all.root"), ("an output each", "each/{stem}.root")):
        ours = process_seconds(apply(model, *paths, "-o", folder / output, "--threads", 1), 1)
        yield Row(f"1,000 files of 1,000 events, {work}", ours, "a bare read", bare, 1 / 1.3)


def workers(folder, model, files=64):
    first = write_root(folder / "long.root", 10**6)
    paths = [folder / f"long{k}.root" for k in range(files)]
    for path in paths:
        path.hardlink_to(first)

    def on(workers):
        output = ["-o", folder / f"{workers}/{{stem}}.root", "--workers", workers, "--threads", 1]
        return process_seconds(apply(model, *paths, *output), 1)

    one, two = on(1), on(2)
    assert all(np.array_equal(*(scores_in(folder / n / path.name) for n in "12")) for path in paths)
    yield Row(f"{files} million events, two workers", two, "one worker", one, 1.7, "equal scores")


def run(folder):
    wide, narrow = train_forest(folder), train_forest(folder, 4)
    yield from memory(folder, wide, narrow)
    yield from small_files(folder, wide)
    yield from workers(folder, wide)
