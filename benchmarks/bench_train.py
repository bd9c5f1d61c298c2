"""`train` and `templates` as whole processes

On synthetic ROOT files with 28 variables, and on the worked search with its events repeated.
Where the peer is a limit or mvatool itself, the ratio is that limit over the measurement.
"""

import numpy as np
import uproot
import yaml

from benchmarks.harness import MVATOOL, REPOSITORY, Row, process_peak, process_seconds, synthetic

MILLION = 1_000_000


def big_job(folder, millions):
    """The command that trains on this many files of a million events."""
    for k in range(millions):
        if not (path := folder / f"part{k}.root").exists():
            x, label = synthetic(MILLION, seed=k)
            with uproot.recreate(path, compression=None) as file:
                file.mktree("events", {f"x{j}": v for j, v in enumerate(x)} | {"label": label})
    files = [f"part{k}.root" for k in range(millions)]
    job = {
        "samples": {
            "signal": {"files": files, "cut": "label == 0"},
            "background": {"files": files, "cut": "label == 1"},
        },
        "variables": [{"match": "x*"}],
        "methods": {"bdt": {"trees": 100}},
    }
    (folder / "big.yaml").write_text(yaml.safe_dump(job))
    return [*MVATOOL, "train", folder / "big.yaml", "--output", folder / "big", "--retrain"]


def scale(folder):
    command = big_job(folder, 1)
    process_seconds([*command, "--no-plots"], 1)
    longer = [*command, "--set", "methods.bdt.trees=400"]
    for work, options in (("with the report", []), ("without it", ["--no-report"])):
        one, two = (process_seconds([*longer, *options, "--threads", n], 2) for n in (1, 2))
        yield Row(
            f"400 trees on 1 million events, two threads, {work}", two, "one thread", one, 1.7
        )
    small, _ = process_peak([*command, "--no-plots"])
    large, peak = process_peak([*big_job(folder, 10), "--no-plots"])
    yield Row("100 trees on 10 million events", large, "ten times 1 million", 10 * small, 0.9)
    limit = 2 * 10 * MILLION * 28 * 4 / 2**20 + 500
    yield Row("Its peak memory", peak, "twice the data plus 500 MB", limit, 1, unit="MB")


def variations(folder):
    job = yaml.safe_load((REPOSITORY / "configs/search.yaml").read_text())
    del job["samples"]["data"]
    for name, sample in job["samples"].items():
        events = uproot.open(REPOSITORY / "configs" / sample["files"])["Events"].arrays()
        events = events[np.arange(300_000) % len(events)]
        columns = {n: events[n] for n in events.fields if n != "nJet"} | {
            "event": np.arange(300_000)
        }
        with uproot.recreate(folder / f"{name}.root") as file:
            file.mktree("Events", columns)
        sample |= {"files": f"{name}.root", "sum_weights": 300_000}
    job["methods"] = {"bdt": {"trees": 300}}
    ten = {f"jes{k}": {"replace": {"Jet_pt": f"Jet_pt * {0.96 + k / 50}"}} for k in (0, 1, 3, 4)}
    ten |= {f"met{k}": {"replace": {"met": f"met * {0.98 + k / 25}"}} for k in range(2)}
    ten |= {f"pu{k}": {"weight": f"genWeight * puWeight^{k / 2}"} for k in (0, 1, 3, 4)}
    path, times = folder / "search.yaml", []
    for chosen in ({"jes0": ten["jes0"]}, ten):
        path.write_text(yaml.safe_dump(job | {"variations": chosen, "output": "search"}))
        process_seconds([*MVATOOL, "train", path, "--no-report"], 1)
        command = [*MVATOOL, "templates", path, "-o", folder / "shapes.root", "--force"]
        times.append(process_seconds(command, 2))
    work = "Templates of 900,000 events, ten variations (4 jet, 2 met, 4 weight)"
    yield Row(work, times[1], "ten times one variation", 10 * times[0], 2)


def first_run(folder):
    command = [*MVATOOL, "train", REPOSITORY / "configs/quickstart.yaml", "--retrain"]
    command += ["--output", folder / "quickstart"]
    cache = {"MVATOOL_CACHE": str(folder / "cache")}
    cold, warm = process_seconds(command, 1, **cache), process_seconds(command, 3, **cache)
    check = f"{warm:.1f} s once compiled"
    yield Row("Quickstart: what an empty compile cache adds", cold - warm, "limit", 25, 1, check)


def run(folder):
    yield from first_run(folder)
    yield from variations(folder)
    yield from scale(folder)
