"""Writing small files and reading them back whole."""

from itertools import pairwise

import awkward as ak
import numpy as np
import uproot

from mvatool.ntuple import Source, open_ntuple, open_writer
from mvatool.ntuple.columns import concatenate


def as_source(source):
    return source if isinstance(source, Source) else Source(str(source))


def read(source, names=None, *, threads=1, entries=None):
    """The named columns, or all, after checking that the chunks follow one another."""
    with open_ntuple(as_source(source), names or ()) as ntuple:
        chunks = list(ntuple.chunks(ntuple.branches if names is None else names, threads, entries))
    for chunk, following in pairwise(chunks):
        assert chunk.entries.stop == following.entries.start
    assert all(len(v) == len(chunk.entries) for chunk in chunks for v in chunk.columns.values())
    return concatenate([chunk.columns for chunk in chunks])


def as_lists(columns):
    return {name: values.tolist() for name, values in columns.items()}


def write_tree(path, columns, tree="Events", basket=10**9, **options):
    with uproot.recreate(path, **options) as file:
        file.mktree(tree, {name: values[:basket] for name, values in columns.items()})
        for start in range(basket, len(next(iter(columns.values()))), basket):
            file[tree].extend({name: v[start : start + basket] for name, v in columns.items()})
    return path


def copy(sources, patterns, output):
    """What `apply --keep` does."""
    with open_writer(output, {"inputs": len(sources)}) as writer:
        for source in sources:
            with open_ntuple(as_source(source), patterns) as ntuple:
                names = ntuple.copyable(patterns, output)
                for chunk in ntuple.chunks(names):
                    writer.write(chunk.columns, counters=ntuple.counters(names))
    return output


def mixed_columns(entries, seed=0):
    rng = np.random.default_rng(seed)
    counts = rng.integers(0, 4, entries)
    return {
        "event": np.arange(entries, dtype=np.uint64) + 2**63,
        "x": rng.standard_normal(entries, np.float32),
        "flag": rng.random(entries) < 0.5,
        "Jet_pt": ak.unflatten(rng.random(counts.sum(), np.float32), counts),
    }
