"""Small files that ask for huge amounts are refused, by a process with little memory and time."""

import gzip
import io
import json
import os
import resource
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from tests.interop.handmade import BDT, LIGHTGBM, LIKELIHOOD, XGBOOST, xml
from tests.job.texts import JOB
from tests.toys import REPOSITORY

MEMORY, SECONDS = 1_000_000_000, 30  # for all of them together
TRY_EACH = """
import json, sys
from mvatool import UserError, load
from mvatool.job.loading import load_job
for path in sys.argv[1:]:
    message = "accepted"
    try:
        (load_job if path.endswith(".yaml") else load)(path)
    except UserError as error:
        message = str(error)
    print(json.dumps(message))
"""
MANY = 6_000_000


def archive(header, compression=zipfile.ZIP_STORED, **entries):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as zipped:
        with zipped.open("header.npy", "w") as stream:
            np.save(stream, np.array(header))
        for name, content in entries.items():
            zipped.writestr(f"{name}.npy", content)
    return file.getvalue()


def declaring(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    return archive(b'{"format": 1, "model": {"array": "x"}}', x=file.getvalue())


def aliases(first, next_one):
    later = (f"a{k + 1}: &a{k + 1} {next_one % (f'*a{k}, ' * 9)}\n" for k in range(12))
    return f"a0: &a0 {first}\n" + "".join(later)


def wide_layer(units):
    tags = ("Training-mu", "Training-variance", "Gamma", "Beta")
    parts = "".join(f"<{tag}>{'1 ' * units}</{tag}>" for tag in tags)
    return xml("DL", f'<Weights><BatchNormLayer Epsilon="0">{parts}</BatchNormLayer></Weights>')


LAUGHS = "".join(f'<!ENTITY e{k + 1} "{f"&e{k};" * 10}">' for k in range(12))
# By file name: its content, and a part of the refusal.
BOMBS = {
    "long.yaml": (lambda: "#" * 1_000_001, "at most 1,000,000 bytes"),
    "deep.yaml": (lambda: "a: " + "[" * 5000, "nested more than 40"),
    "aliases.yaml": (lambda: aliases("[x, x]", "[%s]"), "exceeds 50,000 values"),
    "merges.yaml": (lambda: aliases("{x: 1}", "{<<: [%s]}"), "exceeds 50,000 values"),
    "texts.yaml": (lambda: f"a: &a {'x' * 20_000}\nb: [{'*a,' * 300}]", "5,000,000 characters"),
    "circle.yaml": (lambda: "a: &a [*a]", "circular"),
    "long_cut.yaml": (lambda: f"{JOB}cut: {'x+' * 200_000}1", "20,000"),
    "deep_cut.yaml": (lambda: f"{JOB}cut: {'(' * 9000}x{')' * 9000}", "more than 100 deep"),
    "options.yaml": (lambda: f"{JOB}    tmva: {'H:' * 200_000}V", "10,000 characters"),
    "zeros.npz": (lambda: archive(b" " * 20_000_000, zipfile.ZIP_DEFLATED), "would unpack to"),
    "bzip2.npz": (lambda: archive(b"{}", zipfile.ZIP_BZIP2), "compressed as mvatool never"),
    "values.npz": (lambda: archive(b"[" + b"[]," * MANY + b"0]"), "5,000,000 values"),
    "deep.npz": (
        lambda: archive(b'{"format": 1, "model": %s}' % (b"[" * 200 + b"]" * 200)),
        "deep",
    ),
    "shape.npz": (lambda: declaring((10**12,)), "damaged"),
    "blanks.gz": (lambda: gzip.compress(b" " * 10**6) * 4000, "would unpack to"),
    "entities.xml": (lambda: f'<!DOCTYPE m [<!ENTITY e0 "ha">{LAUGHS}]><m a="&e12;"/>', "DOCTYPE"),
    "tags.xml": (lambda: "<a/>" * MANY, "5,000,000 XML tags"),
    "variables.xml": (lambda: BDT.replace('NVar="2"', 'NVar="2000000000"'), "NVar"),
    "bins.xml": (lambda: LIKELIHOOD.replace('NBins="3"', 'NBins="2000000000"'), "100,000 bins"),
    "passes.xml": (lambda: LIKELIHOOD.replace('Smooth="0"', 'Smooth="2000000000"'), "passes"),
    "units.xml": (lambda: wide_layer(100_000), "10,000 units"),
    "brackets.json": (lambda: '{"a": [' + "[]," * MANY + "0]}", "5,000,000 JSON lists"),
    "deep.json": (lambda: '{"a":' * 100_000, "damaged"),
    "variables.json": (lambda: XGBOOST.replace('"2"', '"2000000000"'), "2,000 variables"),
    "lines.txt": (lambda: LIGHTGBM.replace("\nTree=0", "\nTree=" * MANY), "5,000,000 lines"),
    "outputs.txt": (lambda: LIGHTGBM.replace("ation=1", "ation=2000000000"), "1,000 outputs"),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bombs")
    for name, (make, _) in BOMBS.items():
        content = make()
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))

    command = [sys.executable, "-c", TRY_EACH, *(folder / name for name in BOMBS)]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # Each thread reserves memory.
    output = subprocess.check_output(command, cwd=REPOSITORY, env=environment, preexec_fn=cap)
    return dict(zip(BOMBS, map(json.loads, output.splitlines()), strict=True))


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_by_name(name, outcomes):
    assert BOMBS[name][1] in outcomes[name].partition(name)[2]
