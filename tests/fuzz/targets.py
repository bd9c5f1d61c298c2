"""Each target damages a good input, and gives it to a parser. Only UserError may come out.

`pick` returns one item of a sequence. It is seeded in the tests, and steered by atheris by hand.
"""

import copy
import inspect
import json
import re
from contextlib import suppress
from functools import cache

import numpy as np
import yaml

from mvatool.compose.registry import MODULES, method_of
from mvatool.errors import UserError
from mvatool.formula import names_in
from mvatool.interop.options.translation import TRANSLATIONS
from mvatool.job.editor import schema_text
from mvatool.job.loading import load_job
from mvatool.workflows.inspecting import describe
from mvatool.workflows.load import load
from tests.fuzz.expressions import expression
from tests.interop import handmade
from tests.job.texts import JOB, SHORT_FORMS
from tests.model.archives import FILES, contents, places, written
from tests.toys import REPOSITORY

HUGE = "9" * 5000
NUMBERS = f"0 1 2 3 5 -1 0.5 1e3 1e39 1e400 1e-320 nan inf ² 2000000000 {'9' * 20} {HUGE}".split()
VALUES = [None, True, 0, 1, -1, 10**9, 10**400, 0.5, np.nan, "", "a", "a(", [], [[]], [0], {}]
EVENTS = np.array([0.25, -3, 0, 1e30, -np.inf, np.nan] * 50)

JOBS = [SHORT_FORMS, *(path.read_text() for path in sorted(REPOSITORY.glob("configs/*.yaml")))]
PUNCTUATION = [*"[]{}:,!&*?|>%@`\"'\\#-\n\t 0é\0\x85", "<<: ", "*common", "&a ", "- ", "---\n"]
OPTIONS = {
    "bdt": ["", "BoostType=Grad:UseBaggedBoost", "UseRandomisedTrees:UseNvars=1:MinNodeSize=2%"],
    "mlp": ["HiddenLayers=N+5,3", "Layout=TANH|(N+1)*2,LINEAR:TrainingStrategy=DropConfig=0+0.5"],
}
MODELS = [
    getattr(handmade, name).encode()
    for name in ("BDT", "MLP", "LIKELIHOOD", "FISHER", "DENSE", "XGBOOST", "LIGHTGBM")
]


def some(pick):
    return range(pick([1, 1, 1, 2, 3]))


def job_text(pick, folder):
    """Slips of the keyboard."""
    text = pick(JOBS)
    for _ in some(pick):
        start = pick(range(len(text)))
        text = text[:start] + pick(PUNCTUATION) + text[start + pick(range(3)) :]
    _load_job(text, folder)


def job_keys(pick, folder):
    """Sound YAML with the schema's own words in odd places, in the file or through `--set`."""
    job, settings = copy.deepcopy(_tree(pick(JOBS))), []
    kind = pick(list(MODULES))
    option = pick(method_of(kind).options.keys())
    job["methods"] = {"m": {"type": kind}}
    for _ in some(pick):
        value = _job_value(pick)
        node, key = pick(list(places(job)))
        match pick(["replace", "add", "option", "scan", "set"]):
            case "replace":
                node[key] = value
            case "add" if isinstance(node, dict):
                node[pick(_schema_words())] = value
            case "option":
                job["methods"] = {"m": {"type": kind, option: value}}
            case "scan":
                ends = [pick(NUMBERS), pick(NUMBERS)]
                axis = pick([value, [value], {"log": ends}, {"linear": ends}])
                budget = pick([{}, {"budget": pick(NUMBERS[:6])}, {"budget": _job_value(pick)}])
                job["methods"] = {"m": {"type": kind, "scan": {option: axis} | budget}}
            case "set":
                steps = [pick([key, key, option, "m", 0, pick(NUMBERS)]) for _ in some(pick)]
                path = ".".join(map(str, [pick(list(job)), *steps]))
                settings.append(f"{path}={pick([value, json.dumps(value), pick(PUNCTUATION)])}")
    _load_job(json.dumps(job, ensure_ascii=False), folder, settings)


def option_string(pick, folder):
    kind = pick([*TRANSLATIONS, *OPTIONS, *OPTIONS])
    text, words = pick(OPTIONS.get(kind, [""])), _option_words(kind)
    for _ in some(pick):
        if pick([True, False]):
            text += f"{pick(':::,')}{pick(words)}={pick(pick([NUMBERS, words]))}"
        else:
            pieces = re.split(r"(\W)", text)
            pieces[pick(range(len(pieces)))] = pick(pick([NUMBERS, words, "N|,+*()!=%:"]))
            text = "".join(pieces)
    task = pick([[], [], ["task=multiclass"], ["task=regression", "target=y"]])
    _load_job(f"{JOB}  m: {json.dumps({'type': kind, 'tmva': text})}", folder, task)


def weight_file(pick, folder):
    header, arrays = copy.deepcopy(_contents(pick(FILES)))
    for _ in some(pick):
        if pick([True, False]):
            name = pick(list(arrays))
            arrays[name] = _changed(arrays[name], pick)
        else:
            everywhere = list(places(header))
            (node, key), (other, its_key) = pick(everywhere), pick(everywhere)
            node[key] = copy.deepcopy(pick([pick(VALUES), other[its_key], [node[key]] * 2]))
    _use_model(written(folder / "m.npz", header, arrays), pick)


def imported_model(pick, folder):
    """Numbers, quoted words and empty elements are replaced, doubled or exchanged."""
    pieces = list(_pieces(pick(MODELS)))
    # The top of a file has the settings, and the rest is much alike.
    spots = range(1, pick([len(pieces), min(len(pieces), 400)]), 2)
    for _ in some(pick):
        spot = pick(spots)
        odd = pick([*NUMBERS, "", "null", "[]", "x"]).encode()
        pieces[spot] = pick([odd, odd, pieces[spot] * 2, pieces[pick(spots)]])
    (folder / "m").write_bytes(b"".join(pieces))
    _use_model(folder / "m", pick)


TARGETS = {
    target.__name__: target
    for target in (expression, job_text, job_keys, option_string, weight_file, imported_model)
}


def is_accepted(target, pick, folder):
    with suppress(UserError), np.errstate(all="ignore"):
        target(pick, folder)
        return True
    return False


def _load_job(text, folder, settings=()):
    (folder / "job.yaml").write_text(text)
    job = load_job(folder / "job.yaml", settings)
    json.dumps([recipe.as_json() for recipe in job.methods.values()], allow_nan=False)


def _use_model(path, pick):
    efficiency = pick([None, None, 0.5])
    model = load(path, efficiency)
    events = dict.fromkeys([*names_in(model.expressions), *"abc"], EVENTS)
    events["event"] = np.arange(len(EVENTS))
    for scores in model.predict(events, signal_efficiency=efficiency, threads=1).values():
        assert len(scores) == len(EVENTS)
    assert list(describe(str(path)))


def _changed(array, pick):
    array = np.atleast_1d(array)
    if array.size and array.dtype.kind in "bif" and pick([True, False]):
        values = [-1, 0, 1, 100, 10**6, -(10**9), 2**31 - 1, np.nan, np.inf, 1e-300, 1e300]
        where = pick([slice(None), pick(range(array.size)), pick(range(array.size))])
        array.flat[where] = np.array(pick(values)).astype(array.dtype)
        return array
    if pick([True, False, False]):
        return np.zeros(array.shape, pick(["i2", "f4", "f8", ">f8", "c8", "S1", "V0", "i4,i4"]))
    reshaped = [array[:-1], array[..., :0], array[..., :1], array.T, array[None], array[::-1]]
    return pick([*reshaped, np.repeat(array, 2, -1), np.zeros(()), np.zeros((10**12, 0))])


def _job_value(pick):
    single = pick(pick([VALUES, NUMBERS, _schema_words()]))
    return copy.deepcopy(pick([single, single, [single, single], {pick(_schema_words()): single}]))


@cache
def _schema_words():
    return sorted(set(re.findall(r'"(\w+)"', schema_text())))


@cache
def _option_words(kind):
    source = inspect.getsource(inspect.getmodule(TRANSLATIONS[kind]))
    return sorted({*re.findall(r"\b[A-Za-z]+[A-Z]\w*|(?<=\")\w+(?=\")", source), "VarTransform"})


@cache
def _pieces(model):
    return re.split(rb'(-?\b\d[\d.]*(?:[eE][-+]\d+)?|(?<=")[\w:]+(?=")|<\w+[^<>]{0,30}/>)', model)


_tree, _contents = cache(yaml.safe_load), cache(contents)
