"""Drive the real TMVA, in ROOT's own Python: for benchmarks, and as the reference in tests."""

import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.harness import root_python

WORKER = Path(__file__).with_name("tmva_worker.py")


@dataclass(frozen=True)
class Trained:
    weights: Path
    seconds: float  # TMVA's own measure of the training alone
    auc: float  # on the test events, with `test`; 0 without, and for Cuts


def environment():
    """What ROOT's programs need in order to find their compiler."""
    folder = root_python().parent
    path = f"{folder}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path, "CONDA_PREFIX": str(folder.parent), "PYTHONPATH": ""}


def _ask(action, requests):
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder, "exchange.json")
        exchange.write_text(json.dumps(requests, default=str))
        command = [root_python(), "-I", WORKER, action, exchange]
        done = subprocess.run(command, env=environment(), capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stdout[-3000:] + done.stderr[:6000])
        return json.loads(exchange.read_text())


def tutorial_methods():
    """Each method of TMVA's classification tutorial, as `training` takes them."""
    source = root_python().parents[1] / "tutorials/machine_learning/TMVAClassification.C"
    text = source.read_text()
    booked = re.findall(
        r'BookMethod\( *dataloader, TMVA::Types::k(\w+), "(\w+)",\s*"([^"]*)"', text
    )
    deep = text[text.index("TString layoutString") : text.index('if (Use["DNN_GPU"])')]
    layout, *strategy, first, second = re.findall(r'"(\w[^"]*=[^"]*|!H[^"]*)"', deep)
    booked.append(
        ("DL", "DNN_CPU", f"{first}{second}:{layout}:{''.join(strategy)}:Architecture=CPU")
    )
    return {name: (kind, options) for kind, name, options in booked}


def training(folder, classes, variables, methods, **settings):
    """One Factory's work, for `train`.

    `classes` maps "Signal", "Background" or other names to (file, tree), and `methods` maps names
    to (TMVA's type, option string). A Category has, in place of the string, a list of (cut,
    variables, type, option string). Settings: `analysis` (Classification, Multiclass, Regression),
    `targets`, `spectators`, `weight`, `split` (the DataLoader's options), `test` (also test and
    evaluate) and `cross_validation` (the options of TMVA::CrossValidation, in the Factory's place).
    """
    defaults = {
        "analysis": "Classification",
        "targets": [],
        "spectators": [],
        "weight": "",
        "split": "",
        "test": False,
        "cross_validation": "",
    }
    given = {"folder": folder, "classes": classes, "variables": variables, "methods": methods}
    return defaults | settings | given


def train(*trainings):
    """Each method's `Trained`, by name. All run in one process, since ROOT starts slowly."""
    answers = _ask("train", trainings)
    return {name: Trained(Path(path), *rest) for each in answers for name, path, *rest in each}


def read(*questions, signal_efficiency=0.0):
    """TMVA::Reader's (outputs, events) for each (weight file, table).

    A table has a row for each of the file's variables, and then for any of its spectators.
    """
    requests = [
        {"weights": path, "table": np.asarray(table, float).tolist(), "aux": signal_efficiency}
        for path, table in questions
    ]
    return [np.array(responses).T for responses in _ask("read", requests)]


def compile_against_root(source, program):
    """Build a C++ program that uses ROOT and TMVA, with the compiler that ROOT came with."""

    def config(*flags):
        command = [root_python().with_name("root-config"), *flags]
        return subprocess.check_output(command, env=environment(), text=True).split()

    flags = [*config("--cflags", "--libs"), "-lTMVA", f"-Wl,-rpath,{config('--libdir')[0]}"]
    command = [*config("--cxx"), "-O2", source, "-o", program, *flags]
    subprocess.run(command, env=environment(), check=True)
    return program
