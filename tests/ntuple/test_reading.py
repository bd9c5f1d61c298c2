"""ROOT and Parquet files that uproot and pyarrow can write, friends, and damage."""

import threading
import tracemalloc

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

from mvatool.errors import UserError
from mvatool.ntuple import BadFileError, Source, open_ntuple, read_sum, source, sources_in
from mvatool.ntuple.columns import type_of
from mvatool.ntuple.deferred import Deferred
from mvatool.ntuple.rootfile import open_root_file, read_tree
from tests.ntuple.support import as_lists, mixed_columns, read, write_tree

COLUMNS = mixed_columns(5000)


def write(folder, kind, columns, rows=700):
    if kind == "TTree":
        return write_tree(folder / "tree.root", columns, basket=rows)
    if kind == "Parquet":
        table = ak.to_arrow_table(ak.Array(columns), extensionarray=False)
        pq.write_table(table, folder / "a.parquet", rows, write_page_checksum=True)
        return folder / "a.parquet"
    with uproot.recreate(folder / "ntuple.root") as file:
        file.mkrntuple("Events", ak.Array(columns)[:rows])
        for start in range(rows, len(columns["x"]), rows):
            file["Events"].extend(ak.Array(columns)[start : start + rows])
    return folder / "ntuple.root"


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(source, "BYTES_PER_CHUNK", 1)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("rows", [700, 4000], ids=["small baskets", "large baskets"])
@pytest.mark.parametrize("kind", ["TTree", "RNTuple", "Parquet"])
def test_any_range_on_any_threads_gives_what_was_written(tmp_path, kind, rows):
    path = write(tmp_path, kind, COLUMNS, rows)
    for threads, entries in enumerate([None, range(699, 4001), range(1400, 9999), range(9, 9)], 1):
        columns = read(path, list(COLUMNS), threads=threads, entries=entries)
        part = slice(None) if entries is None else slice(entries.start, entries.stop)
        assert as_lists(columns) == {name: v[part].tolist() for name, v in COLUMNS.items()}
        assert [*map(type_of, columns.values())] == ["uint64", "float32", "bool", "var * float32"]


@pytest.mark.parametrize("kind", ["TTree", "RNTuple", "Parquet"])
def test_no_entries_or_no_branches(tmp_path, kind):
    with open_ntuple(Source(str(write(tmp_path, kind, COLUMNS)))) as ntuple:
        assert sum(len(chunk.entries) for chunk in ntuple.chunks([])) == 5000
    columns = read(write(tmp_path, kind, mixed_columns(0)), list(COLUMNS))
    assert [*map(type_of, columns.values())] == ["uint64", "float32", "bool", "var * float32"]


@pytest.mark.parametrize("algorithm", [uproot.ZLIB, uproot.LZMA, uproot.LZ4, uproot.ZSTD])
def test_each_compression(tmp_path, algorithm):
    path = write_tree(tmp_path / "a.root", {"n": np.arange(999)}, compression=algorithm(1))
    assert read(path)["n"].tolist() == list(range(999))


@pytest.mark.parametrize("compression", [uproot.ZLIB(1), uproot.LZ4(1), None])
def test_a_huge_basket_is_read_a_block_at_a_time(tmp_path, compression):
    values = np.arange(2_200_000)  # The first block ends within a number.
    path = write_tree(tmp_path / "a.root", {"n": values}, compression=compression)
    np.testing.assert_array_equal(read(path, threads=2)["n"], values, strict=True)
    tracemalloc.start()
    last = read(path, entries=range(2_100_000, 2_200_000))["n"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(last, values[2_100_000:])
    assert peak < values.nbytes / 4


@pytest.mark.parametrize("name", ["a::b.root", "a.root:b.root", "a [1]+%20é?#.root", "a.root.1"])
def test_odd_characters_in_a_path(tmp_path, name):
    path = write_tree(tmp_path / "a.root", {"n": np.arange(2)}).rename(tmp_path / name)
    assert as_lists(read(path)) == {"n": [0, 1]}


def test_folders_and_cycles(tmp_path):
    path = str(tmp_path / "a.root")
    with uproot.recreate(path) as file:
        for value, name in enumerate(["top", "top", "deep/down/tree"]):
            file.mktree(name, {"n": np.array([value])})
    assert [each.tree for each in sources_in(path)] == ["top", "deep/down/tree"]
    values = [read(Source(path, tree))["n"][0] for tree in ("top;1", "top", "deep/down/tree")]
    assert values == [0, 1, 2]
    for tree, message in [(None, "several trees"), ("tree", "deep/down/tree"), ("top;3", "cycle")]:
        with pytest.raises(UserError, match=message) as caught:
            read(Source(path, tree))
        assert caught.type is UserError


def test_all_absent_branches_are_named_at_once(tmp_path):
    with pytest.raises(UserError, match=r"'flags'. Did you mean 'flag'.*'jet_pt'") as caught:
        read(write(tmp_path, "TTree", COLUMNS), ["x", "flags", "jet_pt"])
    assert caught.type is UserError


def test_parquet_gaps_records_and_categories(tmp_path):
    table = {
        "n": [1, None],
        "met": [{"pt": 1.5}, None],
        "jets": [[{"pt": 2.5}], []],
        "hits": [[1.5, None], None],
        "kind": pa.array(["s", None]).dictionary_encode(),
    }
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    assert str(as_lists(read(tmp_path / "a.parquet"))) == (
        "{'n': [1.0, nan], 'met.pt': [1.5, nan], 'jets.pt': [[2.5], []], "
        "'hits': [[1.5, nan], []], 'kind': ['s', '']}"
    )


def write_csv(path, values):
    path.write_text("x,w\n" + "".join(f"{-value},{value}\n" for value in values))
    return path


@pytest.mark.usefixtures("small_chunks")
def test_friends_join_by_entry_whatever_their_format(tmp_path):
    scores = write_tree(tmp_path / "f.root", {"x": np.arange(5000)}, "mva", basket=333)
    friends = Source(str(scores)), Source(str(write_csv(tmp_path / "f.csv", range(5000))))
    joined = Source(str(write(tmp_path, "TTree", COLUMNS)), friends=friends)
    columns = read(joined, ["x", "mva.x", "w"], threads=2, entries=range(100, 5000))
    assert columns["x"].tolist() == COLUMNS["x"][100:].tolist()
    assert columns["mva.x"].tolist() == columns["w"].tolist() == list(range(100, 5000))


@pytest.mark.usefixtures("small_chunks")
def test_reading_friends_and_processing_share_their_threads(tmp_path):
    friend = Source(str(write_tree(tmp_path / "f.root", {"w": np.arange(5000)}, basket=333)))
    joined = Source(str(write(tmp_path, "RNTuple", COLUMNS)), friends=(friend,))
    before = threading.active_count()
    with open_ntuple(joined) as ntuple:
        counts = ntuple.map(lambda chunk: threading.active_count(), ["x", "flag", "w"], threads=2)
        assert max(counts) <= before + 2


@pytest.mark.parametrize("length", [0, 4999, 5001])
@pytest.mark.parametrize("name", ["f.root", "f.csv"])
def test_a_friend_of_another_length_is_an_error_even_if_unused(tmp_path, name, length):
    write_tree(tmp_path / "f.root", {"w": np.arange(length)})
    write_csv(tmp_path / "f.csv", range(length))
    joined = Source(str(write(tmp_path, "TTree", COLUMNS)), friends=(Source(f"{tmp_path}/{name}"),))
    with pytest.raises(UserError, match=f"{name} has .*a friend needs one for each"):
        read(joined, ["x"])


def flipped(data, position):
    return data[:position] + bytes([data[position] ^ 0xFF]) + data[position + 1 :]


@pytest.mark.parametrize("kind", ["TTree", "RNTuple", "Parquet"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "zero bytes"),
        (lambda data: data[:50], "truncated"),
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: data[:-20], "truncated"),
        (lambda data: b"<html>" * 99, "not a (ROOT|Parquet) file"),
    ],
)
def test_damage_is_named(tmp_path, kind, damage, message):
    path = write(tmp_path, kind, COLUMNS)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(BadFileError, match=f"{path.name}: .*{message}"):
        read(path)


@pytest.mark.parametrize("kind", ["TTree", "RNTuple", "Parquet"])
def test_a_flipped_byte_in_the_values_is_noticed(tmp_path, kind):
    path = write(tmp_path, kind, {"x": np.random.default_rng(0).random(20_000).round(3)}, 20_000)
    data = path.read_bytes()
    path.write_bytes(flipped(data, len(data) // 2))
    with pytest.raises(BadFileError, match="corrupt"):
        read(path, threads=2)


def test_no_flipped_byte_gives_a_traceback(tmp_path):
    path = write(tmp_path, "TTree", mixed_columns(50))
    data, refused = path.read_bytes(), 0
    for position in [*range(0, 300, 7), *range(300, len(data), 499)]:
        path.write_bytes(flipped(data, position))
        try:
            read(path)
        except UserError:
            refused += 1
    assert refused > 5


def test_sums_of_weights_and_a_file_without_trees(tmp_path):
    path = str(tmp_path / "a.root")
    with uproot.recreate(path) as file:
        file["book/cutflow"] = np.array([7.5, 3]), np.array([0.0, 1, 2])
    with pytest.raises(BadFileError, match=r"no tree; it holds .*cutflow \(TH1D\)"):
        read(path)
    with uproot.update(path) as file:
        file.mktree("Runs", {"sumw": np.float32([2**24, 1]), "pdf": ak.Array([[1.0], []])})
        file.mktree("Empty", {"sumw": float})
    sums = [read_sum(path, what) for what in ("Runs/sumw", "Empty/sumw", "book/cutflow[1]")]
    assert sums == [2**24 + 1, 0, 7.5]
    for what, message in {
        "Runs/sumW": "Did you mean 'sumw'",
        "Run/sumw": "Did you mean 'Runs'",
        "Runs/pdf": "one number per entry",
        "cutflow[1]": "Did you mean 'book/cutflow'",
        "book/cutflow[4]": "bins are 1 to 2",
        "book/cutflow[all]": "no bin labelled",
        "book/cutflow": r"HISTOGRAM\[BIN\]",
    }.items():
        with pytest.raises(UserError, match=message):
            read_sum(path, what)


def test_the_public_samples_read_as_uproot_reads_them(shared):
    for path in sorted((shared / "data/uproot-samples").glob("*.root")):
        for each in sources_in(str(path)):
            columns = read(each)
            with uproot.open(path) as file:
                theirs = {key.split("/")[-1].split("[")[0]: b for key, b in file[each.tree].items()}
                for name in list(columns)[:60]:
                    leaf_list, _, member = name.partition(".")
                    own = (
                        theirs[name].array()
                        if name in theirs
                        else theirs[leaf_list].array()[member]
                    )
                    assert str(columns[name].tolist()) == str(own.tolist()), (path.name, name)


def test_only_the_branches_that_are_used_are_parsed(tmp_path):
    columns = {f"unused{k}": np.zeros(9, np.int16) for k in range(20)} | mixed_columns(9)
    columns["last"] = np.arange(9, dtype=np.float32)
    with open_root_file(str(write_tree(tmp_path / "a.root", columns))) as file:
        ntuple = read_tree(file, "Events", ["last"])
        assert ntuple.counters(["Jet_pt"]) == {"Jet_pt": "nJet_pt"}
        assert next(ntuple.chunks(["last"])).columns["last"].tolist() == list(range(9))
        deferred = [branch for branch in file["Events"].branches if isinstance(branch, Deferred)]
        untouched = {branch.name for branch in deferred if "parsed" not in vars(branch)}
        assert untouched >= {"event", "flag", *(f"unused{k}" for k in range(1, 20))}
