import pytest

from mvatool.errors import UserError
from mvatool.ntuple import Source, expand_paths, friend_source, stem_of


@pytest.fixture
def folder(tmp_path):
    for name in ("b.root", "a.root", "a[1].root", "sub/c.root"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


def names(folder, *patterns):
    return [path.removeprefix(f"{folder}/") for path in expand_paths(patterns, folder)]


def test_globs_are_sorted_and_a_real_name_is_no_glob(folder):
    assert names(folder, "?.root", "a[1].root") == ["a.root", "b.root", "a[1].root"]
    assert names(folder, "**/c.root") == ["sub/c.root"]
    assert names(folder, "*") == ["a.root", "a[1].root", "b.root"]


def test_a_list_keeps_its_order_and_starts_at_its_own_folder(folder, monkeypatch):
    monkeypatch.setenv("NTUPLES", str(folder))
    text = "\ufeff# 2018\r\nc.root \r\n\r\n$NTUPLES/a.root\r\nroot://host//f.root\r\n"
    (folder / "sub/list.txt").write_text(text)
    assert names(folder, "@sub/list.txt") == ["sub/c.root", "a.root", "root://host//f.root"]


def test_a_file_named_twice_is_reported(folder, caplog):
    assert names(folder, "a.root", "?.root") == ["a.root", "a.root", "b.root"]
    assert "a.root is named more than once" in caplog.text


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("aa.root", "Did you mean 'a.root'"),
        ("z*.root", "no file"),
        ("sub", "is a folder"),
        ("$NOT_SET_ANYWHERE/a.root", "NOT_SET_ANYWHERE is not set"),
        ("a.root:Events", "--tree"),
        ("@a.root", "lists no files"),
        ("x" * 5000, "no file"),
    ],
)
def test_what_names_no_file_is_explained(folder, pattern, message):
    with pytest.raises(UserError, match=message):
        expand_paths([pattern], folder)


@pytest.mark.parametrize(
    ("path", "stem"),
    [
        ("d.x/a.b.root", "a.b"),
        ("a.csv.gz", "a"),
        ("user.1234.root.2", "user.1234"),
        ("https://host/d/a.root?token=x.y", "a"),
        ("mass_1.5", "mass_1.5"),
    ],
)
def test_stem(path, stem):
    assert stem_of(path) == stem


def test_friend_patterns(folder):
    main = str(folder / "sub/{dir}$HOME.root")
    (folder / "sub/{dir}$HOME.sw.root").touch()
    friend = friend_source(main, "{dir}/{stem}.sw.root", "w", folder / "elsewhere")
    assert friend == Source(main.replace(".root", ".sw.root"), "w")
    assert friend_source("x/c.csv", "sub/{stem}.root", None, folder).path == f"{folder}/sub/c.root"
    remote = friend_source("root://host//d/a.root", "{dir}/{stem}.f.root", None, folder)
    assert remote.path == "root://host//d/a.f.root"
    with pytest.raises(UserError, match="Did you mean 'stem'"):
        friend_source(main, "{steam}.root", None, folder)
