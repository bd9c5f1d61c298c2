import csv
import os
import subprocess
import sys

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

from mvatool.errors import UserError
from mvatool.ntuple import branch_name, open_writer, read_provenance
from tests.ntuple.support import as_lists, copy, mixed_columns, read, write_tree
from tests.toys import REPOSITORY

FORMATS = ["out.root", "out.csv", "out.parquet"]


def write(path, *chunks, **options):
    with open_writer(path, {"model": "bdt"}) as writer:
        for columns in chunks:
            writer.write(columns, **options)
    return path


@pytest.mark.parametrize("name", FORMATS)
def test_values_come_back_exactly(tmp_path, name):
    columns = mixed_columns(300) | {"score": np.random.default_rng(1).random(300) ** 40}
    columns["text"] = np.array(["é,\"'", "", "x" * 300] * 100, object)
    if name == "out.csv":
        del columns["Jet_pt"]
    parts = [{n: v[a:b] for n, v in columns.items()} for a, b in [(0, 0), (0, 7), (7, 7), (7, 300)]]
    back = read(write(tmp_path / name, *parts), list(columns))
    back["x"] = back["x"].astype(np.float32)
    assert as_lists(back) == as_lists(columns)


@pytest.mark.parametrize("name", FORMATS)
def test_no_rows_still_give_all_columns(tmp_path, name):
    path = write(tmp_path / name, {"a": np.zeros(0), "text": np.zeros(0, object)})
    assert as_lists(read(path)) == {"a": [], "text": []}


def test_kept_arrays_share_their_counter_and_keep_their_types(tmp_path):
    jets = ak.values_astype(ak.Array([[1, 2], [], [3]]), np.float32)
    columns = {"nJet": np.uint32([2, 0, 1]), "Jet_pt": jets, "Jet_id": jets > 1, "met": np.zeros(3)}
    first = write(tmp_path / "in.root", columns, counters={"Jet_pt": "nJet", "Jet_id": "nJet"})
    with uproot.open(copy([first, first], ["Jet_*"], tmp_path / "out.root")) as file:
        assert file["mva"].typenames() == {
            "nJet": "uint32_t",
            "Jet_pt": "float[]",
            "Jet_id": "bool[]",
        }
        assert file["mva/Jet_id"].count_branch.name == "nJet"
        assert file["mva/Jet_pt"].array().tolist() == jets.tolist() * 2


def test_a_counter_that_does_not_count_is_refused(tmp_path):
    with pytest.raises(UserError, match="'nx' cannot be written"):
        write(tmp_path / "out.root", {"nx": np.array([5]), "x": ak.Array([[1.0]])})


def test_what_cannot_be_copied_is_named(tmp_path):
    table = {"deep": [[[1]]], "dE/dx": [1.0], "gap": pa.nulls(1, pa.int8()), "fine": [1]}
    pq.write_table(pa.table(table | {"day": pa.array([1], pa.date32())}), tmp_path / "in.parquet")
    with pytest.raises(UserError, match=r"'day'.*'gap'.*'deep'.*'dE/dx'") as caught:
        copy([tmp_path / "in.parquet"], ["*"], tmp_path / "out.root")
    assert "fine" not in str(caught.value)
    jagged = write_tree(tmp_path / "in.root", mixed_columns(3))
    with pytest.raises(UserError, match="'Jet_pt': a cell holds only one"):
        copy([jagged], ["Jet_pt"], tmp_path / "out.csv")
    with pytest.raises(UserError, match="no branch 'Muon_"):
        copy([jagged], ["x", "Muon_*"], tmp_path / "out.root")
    assert not list(tmp_path.glob("*out*"))


@pytest.mark.parametrize("name", ["out.root", "out.parquet"])
def test_later_rows_of_another_type_are_refused(tmp_path, name):
    with pytest.raises(UserError, match="'w' is float64, but was int64"):
        write(tmp_path / name, {"w": np.array([1])}, {"w": np.array([0.4])})
    with pytest.raises(UserError, match="'v' is new; 'w' is absent"):
        write(tmp_path / name, {"w": np.array([1])}, {"v": np.array([1])})
    assert not os.listdir(tmp_path)
    after_nothing = write(tmp_path / name, {"w": np.zeros(0, int)}, {"w": np.array([0.4])})
    assert as_lists(read(after_nothing)) == {"w": [0.4]}


def test_csv_writes_each_value_in_its_own_type_and_order_of_columns(tmp_path):
    chunks = (
        {"w": np.array([2**60 + 1]), "v": np.array([1])},
        {"v": np.ones(1), "w": np.array([0.4])},
    )
    assert write(tmp_path / "out.csv", *chunks).read_text() == f'"w","v"\n{2**60 + 1},1\n0.4,1\n'


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    texts = np.array(["=1+1", " @x", "-x", "mu"], object)
    with write(tmp_path / "out.csv", {"=name": texts, "n": np.full(4, -1)}).open() as file:
        rows = list(csv.reader(file))
    assert rows == [["'=name", "n"], ["'=1+1", "-1"], ["' @x", "-1"], ["'-x", "-1"], ["mu", "-1"]]


@pytest.mark.parametrize("name", FORMATS)
def test_provenance_belongs_to_a_whole_file(tmp_path, name):
    path = tmp_path / name
    assert read_provenance(path) is None
    write(path, {"a": np.arange(99.0)})
    assert read_provenance(path) == {"model": "bdt"}
    path.write_bytes(path.read_bytes()[:-30])
    assert read_provenance(path) is None


@pytest.mark.parametrize("name", FORMATS)
def test_running_out_of_space_gives_a_message_and_no_file(tmp_path, name):
    script = f"""
import resource, numpy as np, pathlib, mvatool.ntuple
try:
    with mvatool.ntuple.open_writer(pathlib.Path("{name}"), {{}}) as writer:
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        writer.write({{"a": np.random.default_rng(0).random(50_000)}})
except OSError as error:
    print(error.strerror)
"""
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY)}
    command = [sys.executable, "-B", "-c", script]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"cannot write '{name}': File too large\n", "")
    assert not os.listdir(tmp_path)


def test_an_unknown_extension_is_refused(tmp_path):
    with pytest.raises(UserError, match="must end in"):
        write(tmp_path / "out.txt")


def test_branch_names():
    texts = ["pt", "log(x)/y", "Jet_pt[0]", "a-b", "2*é", "()"]
    names = ["pt", "log_x_over_y", "Jet_pt_0", "a_minus_b", "_2_times", "variable"]
    assert [branch_name(text) for text in texts] == names
    assert branch_name("pt", {"pt", "pt_2"}) == "pt_3"


def test_floats_are_compressed_only_if_they_shrink(tmp_path):
    measured = np.random.default_rng(0).random(5000, np.float32)
    with open_writer(tmp_path / "a.root", {}) as writer:
        writer.write({"measured": measured, "coarse": measured.round(1)})
    with uproot.open(tmp_path / "a.root") as file:
        assert file["mva/measured"].compression_ratio == 1
        assert file["mva/coarse"].compression_ratio > 2
