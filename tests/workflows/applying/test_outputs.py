"""What `apply` writes, and what it refuses to."""

import hashlib
import logging
import os
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest
import uproot

import mvatool
from mvatool import UserError
from mvatool.ntuple import open_writer, read_provenance
from mvatool.workflows.apply import apply
from mvatool.workflows.applying import running
from tests.toys import gaussians, read_tree, write_tree


@pytest.fixture(params=[1, 2])
def threads(request, monkeypatch):
    """With two, even these small files get a thread each, and the largest is split."""
    monkeypatch.setattr(running, "SMALLEST_PIECE_BYTES", 1000)
    return request.param


def joined(files):
    files = list(files)
    return {name: np.concatenate([columns[name] for columns in files]) for name in files[0]}


def scores(model, columns):
    (values,) = mvatool.load(model).predict(columns).values()
    return values


def everything_in(folder):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def damage_halfway(path):
    """Spoil the last basket, so that the file opens and its first chunks can be read."""
    with uproot.recreate(path) as file:
        file.mktree(
            "events", {name: np.round(x, 1) for name, x in gaussians(150_000, 1, 3).items()}
        )
        file["events"].extend({name: np.round(x, 1) for name, x in gaussians(5000, 1, 4).items()})
    with uproot.open(path) as file:
        position = int(file["events"]["a"].member("fBasketSeek")[1])
    with open(path, "r+b") as file:
        file.seek(position + 200)
        file.write(b"\xff" * 100)


@pytest.mark.parametrize("suffix", ["root", "csv", "parquet"])
def test_one_output_has_a_row_for_each_entry_in_order(
    results, bdt, fisher, inputs, suffix, threads
):
    names = list(inputs)[::-1]
    (output,) = apply(results, names, f"out.{suffix}", keep=["event"], threads=threads)
    read = {"root": read_tree, "csv": pyarrow.csv.read_csv, "parquet": pyarrow.parquet.read_table}
    written, events = read[suffix](output), joined(inputs[name] for name in names)
    np.testing.assert_array_equal(written["bdt"], scores(bdt, events))
    np.testing.assert_array_equal(written["fisher"], scores(fisher, events))
    np.testing.assert_array_equal(np.asarray(written["event"]).astype("u8"), events["event"])
    assert read_provenance(output)["entries"] == len(events["a"])
    assert not list(Path().glob(".*"))


def test_a_file_for_each_input(bdt, inputs, threads):
    apply(bdt, ["in/*.root"], "out/{parent}/{stem}.mva.root", threads=threads)
    for name, columns in inputs.items():
        written = read_tree(f"out/{name.replace('.root', '.mva.root')}")
        assert list(written) == ["bdt"]
        np.testing.assert_array_equal(written["bdt"], scores(bdt, columns))


@pytest.mark.parametrize("others", [[], ["in/0.root"] * 3])
def test_threads_change_nothing_in_a_large_file(bdt, large, inputs, others, threads):
    apply(bdt, [large, *others], "out.root", threads=threads, mapping={"c": "Entry$ % 3"})
    events = read_tree(large, "events") | {"c": np.arange(400_000) % 3}
    np.testing.assert_array_equal(read_tree("out.root")["bdt"][:400_000], scores(bdt, events))


def test_the_output_records_its_model_and_input(bdt, inputs):
    record = read_provenance(*apply(bdt, ["in/0.root"], "out.root", prior=0.1))
    assert record["models"][0]["sha256"] == hashlib.sha256(bdt.read_bytes()).hexdigest()
    assert record["inputs"][0]["file"] == os.path.realpath("in/0.root")
    assert record["options"]["prior"] == 0.1


def test_friends_and_tables_without_a_header(bdt):
    events = gaussians(100, 1, 5)
    np.savetxt("table.csv", np.transpose([events[name] for name in "cab"]), delimiter=",")
    apply(bdt, ["table.csv"], "table.root", columns=["c", "a", "b"])
    write_tree("main.root", {"a": events["a"]})
    write_tree("main.extra.root", {name: events[name] for name in "bc"}, "extra")
    apply(bdt, ["main.root"], "friend.root", friends=["{dir}/{stem}.extra.root:extra"])
    for output in ("table.root", "friend.root"):
        np.testing.assert_array_equal(read_tree(output)["bdt"], scores(bdt, events))
    with pytest.raises(UserError, match="would overwrite the input"):
        apply(bdt, ["main.root"], "main.extra.root", friends=["main.extra.root"], force=True)


def test_missing_values_and_rescues_are_counted(bdt, caplog):
    events = gaussians(100, 1, 5)
    events["a"][:7], events["a"][7:10] = -999, np.nan
    caplog.set_level(logging.INFO, "mvatool")
    apply(bdt, [write_tree("in.root", events)], "out.root", mapping={"c": "sqrt(c)"})
    record, negative = read_provenance(Path("out.root")), np.sum(events["c"] < 0)
    assert record["missing"] == {"a": 10}
    assert list(record["rescues"].values()) == [negative]
    assert "'a' is missing: 10 times" in caplog.text
    assert f"{negative} times" in caplog.text


def test_a_training_file_is_pointed_out(results, inputs, caplog):
    Path("renamed.root").write_bytes((results.parent / "signal.root").read_bytes())
    apply(results, ["in/3.root", "renamed.root"], "out.root")
    assert "renamed.root was part of the training of bdt, fisher" in caplog.text
    assert "3.root was" not in caplog.text


def test_further_models_can_be_renamed_and_fed_differently(results, bdt, fisher, inputs):
    events = inputs["in/0.root"]
    apply(
        bdt,
        ["in/0.root"],
        "out.root",
        others=[fisher, bdt],
        names=["first", "bdt=last"],
        mapping={"a": "2*b"},
    )
    written, swapped = read_tree("out.root"), events | {"a": 2 * events["b"]}
    assert list(written) == ["first", "fisher", "last"]
    np.testing.assert_array_equal(written["first"], scores(bdt, swapped))
    np.testing.assert_array_equal(written["fisher"], scores(fisher, swapped))
    with pytest.raises(UserError, match="OLD=NEW"):
        apply(results, ["in/0.root"], "other.root", names=["which"])


@pytest.mark.parametrize(
    ("names", "output", "options", "message"),
    [
        (["in/0.root"], "in/1.root", {"force": False}, "exists; --force"),
        (["in/0.root"], "in/1.root", {"force": False, "resume": True}, "not an output of"),
        (["in/0.root"], "in/../in/0.root", {}, "would overwrite the input"),
        (["in/0.root"], "link.root", {}, "would overwrite the input"),
        (["link.root"], "in/0.root", {}, "would overwrite the input"),
        (["in/0.root"], "model.root", {}, "would overwrite the input"),
        (["in/*.root"], "{parent}/{stem}.root", {}, "would overwrite the input"),
        (["in/*.root"], "in/4.root", {"shard": (0, 2)}, "would overwrite the input"),
        (["in/0.root"], "out.root", {"depfile": Path("in/0.root")}, "would overwrite the input"),
        (["in/0.root"], "out.root", {"depfile": Path("out.root")}, "both an output and"),
        (["in/*.root"], "{parent}.root", {"shard": (0, 5)}, "would both be written"),
        (["in/0.root"], "{stme}.root", {}, "Did you mean 'stem'"),
        (["in/0.root"], "out.hdf5", {}, r"\.root"),
        (["in/0.root"], "in/1.root/out.root", {}, "cannot write in"),
        (["in/0.root"], "out.root", {"names": ["a"], "keep": ["a"]}, "two columns"),
        (["in/0.root"], "out.root", {"names": ["x", "bdt=y"]}, "two new names"),
        (["in/0.root"], "out.root", {"names": ["a+b"]}, "ROOT can only draw"),
        (["in/0.root"], "out.root", {"mapping": {"aa": "b"}}, "Did you mean 'a'"),
        (["in/0.root"], "out.root", {"mapping": {"a": "evnt"}}, "Did you mean 'event'"),
        (["in/0.root"], "out.root", {"tree": "event"}, "Did you mean 'events'"),
        (["in/0.root"], "out.root", {"sample": "signal"}, "needs --job"),
        (["in/0.root"], "out.root", {"cluster": "slurn"}, "Did you mean 'slurm'"),
        (["in/0.root", "in/9.root"], "out.root", {}, "9.root"),
    ],
)
def test_refusals_change_nothing(bdt, inputs, names, output, options, message):
    Path("link.root").symlink_to("in/0.root")
    Path("model.root").symlink_to(bdt)
    before = everything_in(".")
    with pytest.raises(UserError, match=message):
        apply(bdt, names, output, **{"force": True} | options)
    assert everything_in(".") == before


def test_another_tools_model_joins_the_pass_and_keeps_its_scale(shared, bdt, inputs):
    (foreign,) = (shared / "tmva-weights" / "lhcb-fisher-420").glob("*.xml*")
    model, events = mvatool.load(foreign), inputs["in/0.root"]
    options = {"others": [foreign], "mapping": {v.name: "a * 2" for v in model.variables}}
    apply(bdt, ["in/0.root"], "out.root", names=["new", "old"], **options)
    (expected,) = model.predict({v.expr: 2 * events["a"] for v in model.variables}).values()
    np.testing.assert_array_equal(read_tree("out.root")["old"], expected)
    with pytest.raises(UserError, match="keeps the scale"):
        apply(bdt, ["in/0.root"], "other.root", prior=0.1, **options)


def test_two_models_of_one_name_are_refused(results, bdt, inputs):
    with pytest.raises(UserError, match="two columns would be called 'bdt'"):
        apply(results, ["in/0.root"], "out.root", others=[bdt])


def test_a_bad_file_fails_alone(bdt, inputs, threads):
    Path("in/1.root").write_bytes(b"")
    damage_halfway("in/2.root")
    with pytest.raises(UserError, match=r"(?s)2 of 5 outputs.*1\.root.*2\.root"):
        apply(bdt, ["in/*.root"], "out/{stem}.root", threads=threads)
    assert sorted(os.listdir("out")) == ["0.root", "3.root", "4.root"]
    assert len(apply(bdt, ["in/*.root"], "skip/{stem}.root", skip_bad_files=True)) == 3


def test_a_file_that_goes_bad_halfway_is_left_out_whole_or_stops_the_run(bdt, inputs, threads):
    damage_halfway("in/2.root")
    with pytest.raises(UserError, match=r"2\.root"):
        apply(bdt, ["in/*.root"], "out.root", threads=threads)
    assert os.listdir() == ["in"]
    apply(bdt, ["in/*.root"], "out.root", threads=threads, skip_bad_files=True)
    del inputs["in/2.root"]
    np.testing.assert_array_equal(
        read_tree("out.root")["bdt"], scores(bdt, joined(inputs.values()))
    )
    assert read_provenance(Path("out.root"))["skipped_files"] == [os.path.realpath("in/2.root")]


@pytest.mark.parametrize("output", ["out.root", "out/{stem}.root"])
def test_skipping_forgives_neither_a_missing_branch_nor_every_file(bdt, inputs, output):
    write_tree("in/2.root", {"a": np.zeros(3)})
    with pytest.raises(UserError, match="'b'"):
        apply(bdt, ["in/*.root"], output, skip_bad_files=True)
    for name in inputs:
        Path(name).write_bytes(b"junk")
    with pytest.raises(UserError, match=r"4\.root"):
        apply(bdt, ["in/*.root"], output, skip_bad_files=True, force=True)


@pytest.mark.parametrize("count", [1, 3, 7])
def test_the_shards_together_equal_one_run(bdt, inputs, count):
    written = []
    for shard in range(count):
        names = list(inputs)[:: 1 if shard % 2 else -1]
        written += apply(bdt, names, "each/{stem}.root", shard=(shard, count))
        apply(bdt, ["in/*.root"], "all_{shard}.root", shard=(shard, count))
    assert written == [Path(f"each/{k}.root") for k in range(5)]
    together = joined(read_tree(f"all_{shard}.root") for shard in range(count))
    np.testing.assert_array_equal(together["bdt"], scores(bdt, joined(inputs.values())))


def test_shards_do_not_overwrite_each_other(bdt, inputs):
    apply(bdt, ["in/*.root"], "out.root", shard=(0, 2))
    with pytest.raises(UserError, match="output of shard 0"):
        apply(bdt, ["in/*.root"], "out.root", shard=(1, 2), force=True)


@pytest.mark.parametrize("suffix", ["root", "csv", "parquet"])
def test_resume_makes_only_what_is_absent_damaged_or_out_of_date(bdt, fisher, inputs, suffix):
    def resumed(model=bdt, **options):
        written = apply(model, ["in/*.root"], f"out/{{stem}}.{suffix}", resume=True, **options)
        return "".join(path.stem for path in written)

    assert resumed() == "01234"
    assert resumed(threads=1) == ""
    os.remove(f"out/0.{suffix}")
    write_tree("in/2.root", gaussians(1, 0, 99))
    os.truncate(f"out/3.{suffix}", os.path.getsize(f"out/3.{suffix}") // 2)
    assert resumed() == "023"
    assert resumed(prior=2) == "01234"
    assert resumed(fisher, prior=2, names=["bdt"]) == "01234"


def test_resume_keeps_what_apply_did_not_write(bdt, inputs):
    with uproot.recreate("shapes.root") as file:
        file["h"] = np.histogram([1.0])
    Path("ragged.csv").write_text("1,2\n3\n")
    with open_writer(Path("scores.root"), {"classes": ["signal"]}) as writer:
        writer.write({"x": np.zeros(1)})
    for name in ("shapes.root", "ragged.csv", "scores.root"):
        with pytest.raises(UserError, match="not an output of"):
            apply(bdt, ["in/0.root"], name, resume=True)


def test_a_skipped_file_is_skipped_again_on_resuming(bdt, inputs):
    os.truncate("in/2.root", 500)
    options = {"resume": True, "skip_bad_files": True}
    assert len(apply(bdt, ["in/*.root"], "out/{stem}.root", **options)) == 4
    assert apply(bdt, ["in/*.root"], "out/{stem}.root", **options) == []


def test_a_dry_run_checks_every_file_and_writes_nothing(bdt, inputs):
    options = {"dry_run": True, "depfile": Path("deps.d")}
    assert apply(bdt, ["in/[03].root"], "out/{stem}.csv", **options) == [
        Path("out/0.csv"),
        Path("out/3.csv"),
    ]
    write_tree("in/4.root", {"a": np.zeros(3)})
    with pytest.raises(UserError, match=r"(?s)4\.root.*'b'.*'c'"):
        apply(bdt, ["in/*.root"], "out.root", **options)
    assert os.listdir() == ["in"]


def test_the_depfile_gives_each_output_its_own_input(bdt, inputs):
    Path("list.txt").write_text("in/0.root\nin/3.root\n")
    apply(bdt, ["@list.txt"], "out/{stem}.root", depfile=Path("deps.d"))
    rules = [line.split() for line in Path("deps.d").read_text().replace("\\\n", "").splitlines()]
    assert rules[:2] == [
        [f"out/{k}.root", ":", f"in/{k}.root", str(bdt), "list.txt"] for k in (0, 3)
    ]


def test_root_adds_the_output_as_a_friend_and_draws_the_score(root, bdt, inputs, tmp_path):
    apply(bdt, ["in/*.root"], "out/{stem}.root")
    root.run("hadd", "merged.root", *(f"out/{k}.root" for k in (1, 0, 2, 3, 4)), cwd=tmp_path)
    script = """
import ROOT
ROOT.gROOT.SetBatch()
chain = ROOT.TChain("events")
chain.Add("in/*.root")
chain.AddFriend("mva", "merged.root")
count = chain.Draw("bdt", "a > 1", "goff")
print(*(chain.GetV1()[k] for k in range(count)))
"""
    drawn, events = root.python(script, cwd=tmp_path).split(), joined(inputs.values())
    np.testing.assert_array_equal(np.array(drawn, float), scores(bdt, events)[events["a"] > 1])
