"""Reading

Every entry of the named columns, on one thread, against the bare library reading the same columns
of the same file. Times are CPU time, because pyarrow reads ahead on a second thread even when told
to use one. The target is to cost at most 1.2 times as much. A file with 1,500 branches is also
compared with one that has only the 28 that are read: the difference is the skipping of the other
branches' descriptions, which does not grow with the number of entries.
"""

import time
from functools import partial

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import uproot

from benchmarks.harness import Row, seconds, synthetic
from mvatool.ntuple import Source, open_ntuple

TARGET = 1 / 1.2
EVENTS = 500_000
cpu_seconds = partial(seconds, repeats=5, clock=time.process_time)


def ours(paths, names):
    for path in paths:
        with open_ntuple(Source(str(path)), names) as ntuple:
            total = sum(summed(chunk.columns[names[-1]]) for chunk in ntuple.chunks(names))
    return total


def bare_uproot(paths, names):
    # Importing mvatool's reader has switched uproot to libdeflate, so the peer has that too.
    for path in paths:
        with uproot.open(path, array_cache=None, handler=uproot.MemmapSource) as file:
            tree = file["t"]
            flat = isinstance(tree, uproot.TTree) and "Jet" not in names[-1]
            total = summed(tree.arrays(names, library="np" if flat else "ak")[names[-1]])
    return total


def bare_csv(paths, names):
    reading = pyarrow.csv.ReadOptions(use_threads=False)
    converting = pyarrow.csv.ConvertOptions(include_columns=names)
    table = pyarrow.csv.read_csv(paths[0], reading, convert_options=converting)
    return summed(table[names[-1]].to_numpy())


def bare_parquet(paths, names):
    table = pyarrow.parquet.read_table(paths[0], columns=names, use_threads=False)
    return summed(table[names[-1]].to_numpy())


def summed(values):
    numbers = values if isinstance(values, np.ndarray) else ak.ravel(values).to_numpy()
    return numbers.sum(dtype=float)


def write_tree(path, columns, basket):
    with uproot.recreate(path, compression=uproot.ZLIB(1)) as file:
        file.mktree("t", {name: values[:basket] for name, values in columns.items()})
        for start in range(basket, len(next(iter(columns.values()))), basket):
            file["t"].extend({name: v[start : start + basket] for name, v in columns.items()})
    return [path]


def compare(work, paths, names, peer, bare):
    own, total = cpu_seconds(partial(ours, paths, names))
    theirs, expected = cpu_seconds(partial(bare, paths, names))
    assert np.isclose(total, expected, rtol=1e-9)
    return Row(work, own, peer, theirs, TARGET, "equal sums")


def run(folder):
    x, label = synthetic(EVENTS)
    flat = {f"x{k}": row for k, row in enumerate(x)}
    names = list(flat)
    for basket in (8000, 250_000):
        paths = write_tree(folder / "flat.root", flat, basket)
        work = f"TTree, 500,000 x 28, baskets of {basket:,}"
        yield compare(work, paths, names, "uproot", bare_uproot)

    counts = np.random.default_rng(0).multinomial(EVENTS, np.full(100_000, 1e-5))
    jets = {f"Jet_{k}": ak.unflatten(x[k], counts) for k in range(8)}
    paths = write_tree(folder / "jets.root", jets, 5000)
    yield compare("TTree, 100,000 x 8 jagged", paths, list(jets), "uproot", bare_uproot)

    small = write_tree(folder / "small.root", {n: v[:1000] for n, v in flat.items()}, 1000)
    yield compare("50 small TTrees", small * 50, names, "uproot", bare_uproot)

    used = {name: values[:20_000] for name, values in flat.items()}
    unused = {f"unused{k}": np.zeros(20_000, np.float32) for k in range(1500 - len(used))}
    wide = write_tree(folder / "wide.root", used | unused, 10_000)
    row = compare("28 of 1,500 branches", wide, names, "uproot", bare_uproot)
    yield row
    narrow = write_tree(folder / "narrow.root", used, 10_000)
    yield Row(row.work, row.ours, "those 28 alone", cpu_seconds(partial(ours, narrow, names))[0])

    with uproot.recreate(folder / "fields.root", compression=uproot.ZSTD(1)) as file:
        file.mkrntuple("t", flat)
    yield compare("RNTuple, 500,000 x 28", [folder / "fields.root"], names, "uproot", bare_uproot)

    table = pa.table({"event": np.arange(EVENTS) + 2**40, "label": label} | flat)
    paths = [folder / "table.parquet"]
    pyarrow.parquet.write_table(table, paths[0], use_dictionary=False)
    yield compare("Parquet, 500,000 x 30", paths, table.column_names, "pyarrow", bare_parquet)
    paths = [folder / "table.csv"]
    pyarrow.csv.write_csv(table[:200_000], paths[0])
    yield compare("CSV, 200,000 x 30", paths, table.column_names, "pyarrow", bare_csv)
    yield compare("CSV, 3 of those columns", paths, names[:3], "pyarrow", bare_csv)
