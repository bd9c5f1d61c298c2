import pytest

import mvatool
from tests.toys import gaussians, two_class_job, write_tree

MARKUP = "<img src=x onerror=alert(1)></script>[bold]$x^$"  # none of it may be interpreted


@pytest.fixture(scope="package")
def reported(tmp_path_factory):
    """A summary and its folder, for a job with data and with names that are not plain."""
    folder = tmp_path_factory.mktemp("reported")
    signal, background = gaussians(1500, 1, seed=1), gaussians(1500, 0, seed=2)
    signal["w"] *= 0.03
    variables = [
        {"name": "a", "label": r"$\nonsense{$", "unit": "$"},
        {"name": MARKUP, "expr": "b"},
    ]
    methods = {"fisher": None, "_" + "long" * 20: {"type": "bdt", "trees": 20}}
    spectators = [{"name": "c", "label": r"$m_{4\ell}$", "unit": "GeV"}]
    job = two_class_job(
        folder, signal, background, methods, variables=variables, spectators=spectators
    )
    job["samples"][MARKUP] = job["samples"].pop("background") | {"class": "background"}
    data = write_tree(folder / "data.root", gaussians(1500, 0, seed=3))
    job["samples"]["data"] = {"files": data, "role": "data"}
    return mvatool.train(job), folder / "results"
