from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mvatool.errors import UserError
from mvatool.formula import (
    Collection,
    Definitions,
    Scope,
    branches_needed,
    check_definitions,
    expand,
    names_in,
    presence,
    replacements_used,
    substituted,
)

ENTRIES = range(200)
DEFINITIONS = Definitions(
    define={"ht": "Sum$(Good_pt)", "Jet_half": "Jet_pt/2", "ratio": "met/ht"},
    objects={
        "Good": Collection("Jet", "Jet_pt > 30 && abs(Jet_eta) < 2.4", "-Jet_pt"),
        "Central": Collection("Good", "abs(Good_eta) < 1", "Good_eta"),
    },
)


@pytest.fixture(scope="module")
def columns():
    rng = np.random.default_rng(0)
    counts = rng.poisson(4, len(ENTRIES))
    tracks = rng.integers(0, 3, counts.sum())
    return {
        "met": rng.exponential(50, len(ENTRIES)),
        "nJet": counts,
        "Jet_pt": ak.unflatten(rng.exponential(50, counts.sum()), counts),
        "Jet_eta": ak.unflatten(rng.normal(0, 2, counts.sum()), counts),
        "Jet_tracks": ak.unflatten(ak.unflatten(rng.random(tracks.sum()), tracks), counts),
    }


def good_jets(columns, scale=1):
    """By a plain loop: each event's (pt, eta, tracks, position), hardest first."""
    events = zip(
        *(columns[f"Jet_{name}"].tolist() for name in ("pt", "eta", "tracks")), strict=True
    )
    jets = [[(j[0] * scale, *j[1:], k) for k, j in enumerate(zip(*e, strict=True))] for e in events]
    return [sorted((j for j in e if j[0] > 30 and abs(j[1]) < 2.4), reverse=True) for e in jets]


def scope_for(expressions, columns, definitions):
    names = branches_needed(expressions, definitions, columns)
    return Scope({name: columns[name] for name in names}, ENTRIES, definitions)


REFERENCES = {
    "nGood": len,
    "ht": lambda jets: sum(jet[0] for jet in jets),
    "Good_pt[1]": lambda jets: jets[1][0] if len(jets) > 1 else np.nan,
    "Good_half[0]": lambda jets: jets[0][0] / 2 if jets else np.nan,
    "Sum$(Good_tracks[0])": lambda jets: sum(jets[0][2]) if jets else 0,
    "Central_pt[0]": lambda jets: min(
        ((jet[1], jet[0]) for jet in jets if abs(jet[1]) < 1), default=(0, np.nan)
    )[1],
}


@pytest.mark.parametrize("expression", REFERENCES)
def test_objects_and_their_variations(columns, expression):
    scope = scope_for([expression], columns, DEFINITIONS)
    for scale in 1, 1.3, 0.5:
        varied = scope.varied(replace(DEFINITIONS, replace={"Jet_pt": f"Jet_pt*{scale}"}))
        expected = [REFERENCES[expression](jets) for jets in good_jets(columns, scale)]
        assert_allclose(varied.numbers(expression), expected)
    assert_allclose(
        scope.numbers(expression), list(map(REFERENCES[expression], good_jets(columns)))
    )


def test_replacements_are_made_all_at_once():
    definitions = Definitions(define={"d": "a - b"}, replace={"a": "b", "b": "a + d"})
    scope = Scope({"a": np.float32([5]), "b": np.float32([3])}, range(1), definitions)
    assert [scope.numbers(e)[0] for e in ("a", "b", "d")] == [3, 7, -4]


def test_a_variation_reuses_what_it_does_not_touch(columns):
    scope = Scope(columns, ENTRIES, DEFINITIONS)
    varied = scope.varied(replace(DEFINITIONS, replace={"met": "met*2"}))
    assert np.shares_memory(scope.column("ht"), varied.column("ht"))
    assert_allclose(varied.numbers("ratio"), 2 * scope.numbers("ratio"))


def test_rows_are_objects_with_per(columns):
    scope = Scope(columns, ENTRIES, Definitions(per="Jet"))
    events = columns["Jet_pt"].tolist()
    assert_array_equal(scope.counts, columns["nJet"])
    assert_array_equal(scope.column("met"), np.repeat(columns["met"], columns["nJet"]))
    expected = [pt / sum(jets) + jets[0] + k for jets in events for k, pt in enumerate(jets)]
    assert_allclose(scope.numbers("Jet_pt/Sum$(Jet_pt) + Jet_pt[0] + Iteration$"), expected)
    assert scope_for(["met"], columns, Definitions(per="Jet")).rows == len(expected)


def test_a_defined_collection_lines_up_with_the_file(columns):
    scope = Scope(columns, ENTRIES, replace(DEFINITIONS, per="Central"))
    values, counts = scope.lined_up(scope.numbers("Central_pt"))
    pt, eta = (ak.flatten(columns[name]).to_numpy() for name in ("Jet_pt", "Jet_eta"))
    assert_array_equal(values, np.where((pt > 30) & (abs(eta) < 1), pt, np.nan))
    assert_array_equal(counts, columns["nJet"])


def test_sorted_objects_are_never_paired_with_unsorted_ones(columns):
    definitions = Definitions(objects={"Sorted": Collection("Jet", sort="-Jet_pt")})
    with pytest.raises(UserError, match="pairs the objects of 'Sorted'"):
        Scope(columns, ENTRIES, definitions).numbers("Sum$(Sorted_pt*Jet_eta)")


def test_missing_objects_fail_cuts_and_sort_last_and_rescues_are_reported():
    objects = {"Cut": Collection("j", "1/j_x >= 0"), "Sorted": Collection("j", sort="-j_x")}
    scope = Scope({"j_x": ak.Array([[-9, 0, 2]])}, range(1), Definitions(-9, objects=objects))
    values = [scope.numbers(e)[0] for e in ("nCut", "Sorted_x[0]", "Sorted_x[2]")]
    assert_array_equal(values, [2, 2, np.nan])
    assert scope.rescued() == {("1/j_x >= 0", "division by zero"): 1}


def test_the_sentinel_can_be_tested_through_definitions():
    definitions = Definitions(-9, define={"alias": "x"}, replace={"x": "x*1.1"})
    scope = Scope({"x": np.array([-9.0, 1])}, range(2), definitions)
    assert scope.passes("alias == -9").tolist() == [True, False]


@pytest.mark.parametrize(
    ("definitions", "message"),
    [
        (
            Definitions(define={"a": "b + 1", "b": "2*a"}),
            "cycle: define 'a' needs define 'b' needs",
        ),
        (Definitions(objects={"G": Collection("Jet", "G_pt > 1")}), "cycle"),
        (Definitions(objects={"G": Collection("H"), "H": Collection("G")}), "cycle"),
        (Definitions(define={"a b": "1"}), "letters, digits"),
        (Definitions(define={f"d{k}": f"d{k + 1}" for k in range(2000)}), "more than 50"),
    ],
)
def test_faulty_definitions(definitions, message):
    with pytest.raises(UserError, match=message):
        check_definitions(definitions)


@pytest.mark.parametrize(
    ("expressions", "definitions", "message"),
    [
        (["met"], Definitions(define={"met": "1"}), "hides the branch"),
        (["met"], Definitions(objects={"Jet": Collection("Muon")}), "hides the branch"),
        (["met"], Definitions(per="Jets"), "no collection 'Jets'.*Did you mean 'Jet'"),
        (["mett + Good_ptt[0]", "htt"], DEFINITIONS, "(?s)'met'.*'Jet_pt'.*'ht'"),
        (["2*b-tag"], Definitions(), "write `b-tag`"),
        (["lep pt (MeV)"], Definitions(), r"Did you mean 'lep pt \(GeV\)'"),
        (["sqrtt(met)"], Definitions(), "unknown function 'sqrtt'. Did you mean 'sqrt'"),
        (["met met"], Definitions(), "column 5"),
    ],
)
def test_names_that_the_file_cannot_serve(columns, expressions, definitions, message):
    with pytest.raises(UserError, match=message):
        branches_needed(expressions, definitions, [*columns, "b-tag", "lep pt (GeV)"])


def test_names(columns):
    assert branches_needed(["met", "Entry$"], DEFINITIONS, columns) == ["met"]
    names = names_in(["Central_btag[0] + ratio", "lep pt (GeV)"], DEFINITIONS)
    assert names >= {"Jet_btag", "Jet_pt", "Jet_eta", "met", "lep pt (GeV)"}
    assert not names & {"ratio", "ht", "Central_btag"}
    varied = replace(DEFINITIONS, replace={"Jet_eta": "-Jet_eta", "met": "0", "Jet_typo": "1"})
    assert replacements_used(["nCentral"], varied) == {"Jet_eta"}


def test_expand():
    definitions = Definitions(define={"s": "a + b", "p": "c[0]"})
    assert expand("log(s*p)", definitions) == "log((a + b)*c[0])"
    assert expand("`x` > 1", definitions) == "(x > 1)"


def test_substituted_expressions_read_back(columns):
    columns = columns | {"b-tag": columns["met"], "E (GeV)": columns["nJet"]}
    scope = Scope(columns, ENTRIES, Definitions())
    text = "Jet_pt[0]*`b-tag` - met/nJet + Jet_tracks.size()"
    replacements = {"Jet_pt": "Jet_pt + met", "met": "E (GeV)", "Jet_tracks": "2*Jet_tracks"}
    expected = scope.varied(Definitions(replace=replacements)).numbers(text)
    assert_array_equal(scope.numbers(substituted(text, replacements)), expected)


def test_long_collections_are_sorted_stably():
    keys = np.random.default_rng(0).integers(0, 50, (3, 2000))
    columns = {"c_key": keys, "c_place": np.tile(np.arange(2000), (3, 1))}
    definitions = Definitions(objects={"S": Collection("c", sort="c_key")}, per="S")
    found = Scope(columns, range(3), definitions).column("S_place")
    assert_array_equal(found, np.argsort(keys, kind="stable").ravel())


def test_guards_grow_in_proportion_to_a_long_cut():
    (guard,) = presence(" && ".join(f"x{k} > 0" for k in range(50)), Definitions(missing=-9))
    assert len(guard) < 50 * 150


def test_definitions_that_double_at_each_step_are_cheap():
    definitions = Definitions(define={f"d{k + 1}": f"d{k} + d{k}" for k in range(40)})
    assert Scope({"d0": np.ones(1)}, range(1), definitions).numbers("d40") == 2**40
    with pytest.raises(UserError, match="more than 100,000 characters"):
        expand("d40", definitions)
