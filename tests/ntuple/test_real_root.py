"""Files that ROOT wrote, and ROOT reading ours."""

import json

import awkward as ak
import numpy as np
import pytest
import uproot

from mvatool.errors import UserError
from mvatool.ntuple import (
    BadFileError,
    Source,
    open_writer,
    provenance_records,
    read_provenance,
    read_sum,
    source,
)
from tests.ntuple.support import as_lists, copy, read

MACRO = r"""
struct Point { float x; int n; };
TTree *counting(const char *file, int entries, int saved_at = -1) {
  static double x;
  new TFile(file, "recreate");
  auto tree = new TTree("t", "");
  tree->Branch("x", &x, 2000);
  for (x = 0; x < entries; x++) {
    tree->Fill();
    if (x == saved_at) tree->AutoSave("SaveSelf");
  }
  return tree;
}
void make() {
  {
    TFile file("rich.root", "recreate");
    TTree tree("t", "");
    unsigned nJet; float pt[9], p[9][2]; Point point; std::vector<float> v; std::vector<bool> bits;
    TLorentzVector whole; TVector2 a, b; std::string text; std::vector<std::string> words;
    TClonesArray clones("TVector2"); Point c, d; float alone; short nHit; double hit[9];
    tree.Branch("nJet", &nJet, 900); tree.Branch("Jet_pt", pt, "Jet_pt[nJet]/F", 1700);
    tree.Branch("Jet_p", p, "Jet_p[nJet][2]/F"); tree.Branch("point", &point, "px/F:n/I");
    tree.Branch("v", &v, 2900); tree.Branch("bits", &bits); tree.Branch("whole", &whole, 9000, 0);
    tree.Branch("a", &a); tree.Branch("b.", &b); tree.Branch("text", &text);
    tree.Branch("words", &words); tree.Branch("Track", &clones);
    tree.Branch("branch", &alone, "leaf/F"); tree.Branch("c", &c); tree.Branch("d.", &d);
    tree.Branch("nHit", &nHit); tree.Branch("hit", hit, "hit[nHit]/D");
    for (int k = 0; k < 3000; k++) {
      nHit = nJet = k % 4; v.assign(k % 3, k); bits.assign(k % 2, true); point = {k / 2.f, -k};
      clones.Clear();
      for (unsigned j = 0; j < nJet; j++) {
        hit[j] = pt[j] = p[j][0] = p[j][1] = k + j; new (clones[j]) TVector2(k, j);
      }
      whole.SetXYZT(k, 0, 0, 2 * k); a.SetX(k); b.SetX(-k); text = std::to_string(k);
      words.assign(k % 2, text); alone = c.x = k; d.x = -k;
      tree.Fill();
    }
    TH1D cutflow("cutflow", "", 3, 0, 3);
    cutflow.GetXaxis()->SetBinLabel(3, "sum w"); cutflow.SetBinContent(3, 42.5);
    TNtuple plain("plain", "", "a:b"); plain.Fill(1, 2);
    file.Write();
  }
  {
    auto model = ROOT::RNTupleModel::Create();
    auto maybe = model->MakeField<std::optional<float>>("maybe");
    auto name = model->MakeField<std::string>("name");
    auto pair = model->MakeField<std::array<int, 2>>("pair");
    auto n = model->MakeField<std::int64_t>("n");
    auto coarse = std::make_unique<ROOT::RField<float>>("coarse");
    coarse->SetQuantized(0, 3, 2); model->AddField(std::move(coarse));
    auto writer = ROOT::RNTupleWriter::Recreate(std::move(model), "n", "fields.root");
    *name = "s"; *pair = {1, 2}; *n = -7; writer->Fill(); writer->CommitCluster();
    *writer->GetModel().GetDefaultEntry().GetPtr<float>("coarse") = 2;
    *maybe = 1.5; *n = 8; writer->Fill();
  }
  {
    auto model = ROOT::RNTupleModel::Create();
    auto v = model->MakeField<std::vector<int>>("v");
    auto bits = model->MakeField<ROOT::RVec<bool>>("bits");
    ROOT::RNTupleWriteOptions options;
    options.SetInitialUnzippedPageSize(64); options.SetMaxUnzippedPageSize(512);
    auto writer = ROOT::RNTupleWriter::Recreate(std::move(model), "n", "pages.root", options);
    for (int k = 0; k < 3000; k++) {
      v->assign(k < 1000 ? 0 : k % 4, -k); *bits = ROOT::RVec<bool>(k % 3, k % 2); writer->Fill();
      if (k == 700 || k == 2000) writer->CommitCluster();
    }
  }
  counting("shrunk.root", 1000)->Write();
  auto kept = gFile;
  TH1D large("large", "", 100000, 0, 1); large.FillRandom("gaus", 100000); large.SetDirectory(0);
  large.Write(); kept->Delete("large;*"); kept->Close();
  counting("unclosed.root", 5000);
  counting("autosaved.root", 5000, 2000);
  counting("just_saved.root", 5000, 4999);
  counting("written.root", 5000)->GetCurrentFile()->Write();
  auto tree = (TTree *)gFile->Get("t");
  for (int k = 0; k < 5000; k++) tree->Fill();
  _exit(0);
}
"""


@pytest.fixture(scope="module")
def made(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    (folder / "make.C").write_text(MACRO)
    root.run("root", "-l", "-b", "-q", "make.C", cwd=folder)
    return folder


def test_every_kind_of_branch(made, monkeypatch):
    monkeypatch.setattr(source, "BYTES_PER_CHUNK", 1)
    rules = {
        "Jet_pt": lambda k: [k + j for j in range(k % 4)],
        "Jet_p": lambda k: [[k + j] * 2 for j in range(k % 4)],
        "point.px": lambda k: k / 2,
        "point.n": lambda k: -k,
        "px": lambda k: k / 2,
        "v": lambda k: [k] * (k % 3),
        "bits": lambda k: [True] * (k % 2),
        "whole.fP.fX": lambda k: k,
        "whole.fE": lambda k: 2 * k,
        "a.fX": lambda k: k,
        "b.fX": lambda k: -k,
        "c.x": lambda k: k,
        "d.x": lambda k: -k,
        "leaf": lambda k: k,
        "text": str,
        "words": lambda k: [str(k)] * (k % 2),
        "Track.fY": lambda k: list(range(k % 4)),
        "branch": lambda k: k,
    }
    columns = as_lists(read(Source(f"{made}/rich.root", "t"), list(rules), threads=3))
    for name, rule in rules.items():
        assert columns[name] == [rule(k) for k in range(3000)], name
    assert as_lists(read(Source(f"{made}/rich.root", "plain"))) == {"a": [1], "b": [2]}


def test_rntuple_fields(made):
    columns = as_lists(read(made / "fields.root"))
    assert str(columns.pop("maybe")) == "[nan, 1.5]"
    assert columns == {"name": ["s", "s"], "pair": [[1, 2]] * 2, "n": [-7, 8], "coarse": [0, 2]}


@pytest.mark.parametrize("entries", [range(3000), range(1234, 2345), range(2001, 2002)])
def test_rntuple_lists_across_pages_and_clusters(made, monkeypatch, entries):
    monkeypatch.delattr(uproot.models.RNTuple.RField, "array")  # which decodes whole clusters
    assert as_lists(read(made / "pages.root", entries=entries)) == {
        "v": [[-k] * (0 if k < 1000 else k % 4) for k in entries],
        "bits": [[k % 2 == 1] * (k % 3) for k in entries],
    }


def test_an_rntuple_page_must_match_its_checksum(made, tmp_path):
    with uproot.open(made / "pages.root") as file:
        page = file["n"].page_link_list[-1][1].pages[0].locator
    data = bytearray((made / "pages.root").read_bytes())
    data[page.offset + page.num_bytes - 2] ^= 1
    (tmp_path / "a.root").write_bytes(data)
    with pytest.raises(BadFileError, match=r"the field 'v' .*checksum"):
        read(tmp_path / "a.root")


def test_a_labelled_bin(made):
    assert read_sum(f"{made}/rich.root", "cutflow[sum w]") == 42.5


@pytest.mark.parametrize("name", ["unclosed", "autosaved", "just_saved", "written"])
def test_a_file_that_was_never_closed(made, name):
    with pytest.raises(BadFileError, match="never closed"):
        read(made / f"{name}.root")


def test_a_closed_file_with_leftovers_beyond_its_end_is_sound(made):
    data = (made / "shrunk.root").read_bytes()
    assert int.from_bytes(data[12:16]) < len(data)
    assert read(made / "shrunk.root")["x"].tolist() == list(range(1000))


def test_root_reads_what_was_copied(made, root, tmp_path):
    rich = Source(f"{made}/rich.root", "t")
    with pytest.raises(UserError, match=r"'whole'.*'words'"):
        copy([rich], ["*"], tmp_path / "copy.root")
    copy([rich], ["Jet_*", "v", "text", "point.*", "hit"], tmp_path / "copy.root")
    script = """
import ROOT, json
file = ROOT.TFile("copy.root"); tree = file["mva"]; tree.GetEntry(2999)
cuts = ["Jet_pt[2] == Entry$ + 2", "Jet_p[1][1] > 0", 'text == "7"', "point.n == -5", "hit[2] > 0"]
types = [tree.GetLeaf(name).GetTypeName() for name in ("nJet", "nHit", "Jet_pt")]
print(json.dumps([[tree.GetEntries(cut) for cut in cuts], list(tree.v), types]))
"""
    counts, last, types = json.loads(root.python(script, cwd=tmp_path))
    assert (counts, last) == ([750, 1500, 1, 1, 750], [2999, 2999])
    assert types == ["UInt_t", "Short_t", "Float_t"]


def test_hadd_merges_outputs_with_an_empty_one_first(root, tmp_path):
    columns = {
        "bdt": np.array([0.25, 0.5, 0.75]),
        "tag": ak.Array([[1.0], [], [2.0] * 40]),
        "text": np.array(["a", "", "long" * 20], object),
    }
    for name, rows in {"a": slice(0), "b": slice(2), "c": slice(2, 3)}.items():
        with open_writer(tmp_path / f"{name}.root", {"input": name}) as writer:
            writer.write({n: v[rows] for n, v in columns.items()}, counters={"tag": "nJet"})
    root.run("hadd", "all.root", "a.root", "b.root", "c.root", cwd=tmp_path)
    assert as_lists(read(tmp_path / "all.root", list(columns))) == as_lists(columns)
    assert sorted(r["input"] for r in provenance_records(tmp_path / "all.root")) == ["a", "b", "c"]
    assert read_provenance(tmp_path / "all.root") is None
    script = """
import ROOT
file = ROOT.TFile("all.root"); tree = file["mva"]; tree.GetEntry(2)
print(sum(tree.tag), len(tree.GetLeaf("text").GetValueString()))
"""
    assert root.python(script, cwd=tmp_path).split() == ["80.0", "80"]
