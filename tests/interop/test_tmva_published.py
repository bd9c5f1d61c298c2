"""Weight files that experiments have published, against the real Reader's recorded responses."""

import numpy as np

from mvatool.model import weightfile
from mvatool.workflows.load import load


def test_every_published_file_matches_the_reader_and_survives_saving(shared, tmp_path):
    folders = sorted(path.parent for path in shared.glob("tmva-weights/*/expected.csv"))
    assert len(folders) >= 21
    errors = {}
    for folder in folders:
        table = np.genfromtxt(folder / "expected.csv", delimiter=",", names=True)
        weightfile.save(load(next(folder.glob("weights.xml*"))), tmp_path / "copy.npz")
        model = load(tmp_path / "copy.npz")
        inputs = [name for name in table.dtype.names if name.startswith("v")]
        events = {
            variable.expr: table[name].astype(np.float32)
            for variable, name in zip(model.variables, inputs, strict=False)
        }
        expected = [table[name] for name in table.dtype.names if name.startswith("response")]
        scores = np.array(list(model.predict(events).values()))
        errors[folder.name] = np.max(np.abs(scores - expected))
    assert {name: error for name, error in errors.items() if not error < 1e-5} == {}
