"""Guess which events are signal: from the names of files and trees, or from a label column."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mvatool.errors import UserError, suggest
from mvatool.ntuple.columns import is_text, type_of
from mvatool.workflows.starter.kinds import LABEL, classes_in, named_class, why_unfit
from mvatool.workflows.starter.survey import Glimpse, reference

MOST_EXAMINED = 4  # samples of each class


@dataclass(frozen=True)
class Sample:
    name: str
    class_: str | None  # or "data"; None in a regression
    glimpse: Glimpse
    cut: str | None = None
    rows: Any = None  # which of the glimpse's pass the cut

    @property
    def weight(self) -> str | None:
        return None if self.class_ == "data" else self.glimpse.weight

    @cached_property
    def columns(self) -> dict[str, Any]:
        rows = slice(None) if self.rows is None else self.rows
        return {name: values[rows] for name, values in self.glimpse.columns.items()}


@dataclass(frozen=True)
class Plan:
    samples: list[Sample]
    notes: list[str] = field(default_factory=list)
    label: str | None = None
    target: str | None = None

    @cached_property
    def examined(self) -> list[Sample]:
        """Those whose values are looked at."""
        by_class: dict[str | None, list[Sample]] = {}
        for sample in self.samples:
            by_class.setdefault(sample.class_, []).append(sample)
        steps = ((own, math.ceil(len(own) / MOST_EXAMINED)) for own in by_class.values())
        return [sample for own, step in steps for sample in own[::step]]


def plan_samples(glimpses: list[Glimpse], signal: Sequence[str]) -> Plan:
    filled = [glimpse for glimpse in glimpses if not glimpse.is_empty]
    if not filled:
        raise UserError(f"{glimpses[0].source.path} has no entries")
    if len(filled) == 1 < len(glimpses):
        empty = next(glimpse for glimpse in glimpses if glimpse.is_empty)
        raise UserError(f"{empty.source.path} has no entries, which leaves only one sample")
    plan = _one_file(filled[0], signal) if len(filled) == 1 else _by_name(filled, signal)
    plan.notes.extend(f"'{g.name}' is left out: it has no entries." for g in glimpses if g.is_empty)
    if unused := dict.fromkeys(tree for glimpse in filled for tree in glimpse.unused_trees):
        plan.notes.append(f"Other trees, which are not used: {', '.join(unused)}.")
    return plan


def _by_name(glimpses: list[Glimpse], signal: Sequence[str]) -> Plan:
    named = {glimpse.name: named_class(glimpse.name) for glimpse in glimpses}
    if sum(kind != "data" for kind in named.values()) < 2:  # then `data` must serve as a class
        named = {name: None if kind == "data" else kind for name, kind in named.items()}
    given = [name for pattern in signal for name in _matching(pattern, glimpses) or [pattern]]
    signals, note = _signals(named, given, "sample")
    classes = {name: "data" if kind == "data" else "background" for name, kind in named.items()}
    classes |= dict.fromkeys(signals, "signal")
    return Plan([Sample(g.name, classes[g.name], g) for g in glimpses], [note])


def _matching(pattern: str, glimpses: list[Glimpse]) -> list[str]:
    """`--signal` may give a sample's name or its file's, or a glob for either."""
    spellings = {g.name: (g.name, g.argument, Path(g.argument).name) for g in glimpses}
    return [
        name
        for name, own in spellings.items()
        if pattern in own or any(fnmatchcase(each, pattern) for each in own)
    ]


def _signals(
    named: dict[str, str | None], given: Sequence[str], what: str
) -> tuple[list[str], str]:
    """Those that are signal, and a sentence on why."""
    for name in given:
        if name not in named:
            raise UserError(f"--signal: there is no {what} '{name}'. {suggest(name, named)}")
    usable = [name for name, kind in named.items() if kind != "data"]
    by_name = [name for name in usable if named[name] == "signal"]
    first = min(usable, key=lambda name: named[name] == "background")
    if given and not set(usable) - set(given):
        raise UserError(f"--signal names every {what}, which leaves no background")
    if given:
        return list(given), f"The signal is {', '.join(given)}."
    if 0 < len(by_name) < len(usable):
        return by_name, f"Judging by its name, the signal is the {what} {', '.join(by_name)}."
    return [first], f"CHECK THIS: the signal is taken to be the {what} {first}; --signal chooses."


def _one_file(glimpse: Glimpse, signal: Sequence[str]) -> Plan:
    columns = glimpse.columns
    classes = {name: found for name, v in columns.items() if len(found := classes_in(v)) > 1}
    labels = [name for name in classes if LABEL.fullmatch(name)]
    labels += [
        name for name, found in classes.items() if len(found) == 2 and is_text(columns[name])
    ]
    labels += [name for name in list(columns)[-1:] if len(classes.get(name, ())) == 2]
    if labels:
        return _by_label(glimpse, labels[0], classes[labels[0]], signal)
    targets = [
        n for n, v in columns.items() if type_of(v).startswith("float") and not why_unfit(n, v)
    ]
    if signal or len(targets) < 2:
        raise UserError(
            f"{glimpse.source.path} has one tree and no label column, so it holds one class. "
            "Name a signal and a background file"
        )
    target = next((name for name in targets if LABEL.fullmatch(name)), targets[-1])
    note = (
        "CHECK THIS: with one sample and no label column, this is a regression of "
        f"{target}. To classify, give `mvatool init` a signal and a background file."
    )
    return Plan([Sample(glimpse.name, None, glimpse)], [note], target=target)


def _by_label(glimpse: Glimpse, label: str, found: list[Any], signal: Sequence[str]) -> Plan:
    values = glimpse.columns[label]
    if not is_text(values):  # Signal is usually 1, but TMVA numbers it 0.
        low_is_signal = re.search("class_?id|bkg|background", label, re.IGNORECASE)
        found = sorted(found, key=lambda value: value != (0 if low_is_signal else 1))
    by_text = {value if is_text(values) else str(int(value)): value for value in found}
    named = {text: None if (kind := named_class(text)) == "data" else kind for text in by_text}
    signals, note = _signals(named, signal, "label")
    literals = [f'"{text}"' if is_text(values) else text for text in signals]
    rows = np.isin(values, [by_text[text] for text in signals])
    passes = " || ".join(f"{reference(label)} == {literal}" for literal in literals)
    fails = " && ".join(f"{reference(label)} != {literal}" for literal in literals)
    samples = [
        Sample("signal", "signal", glimpse, passes, rows),
        Sample("background", "background", glimpse, fails, ~rows),
    ]
    more = ["For a class per value, use `task: multiclass` and a sample each."] * (len(found) > 2)
    return Plan(samples, [note, *more], label=label)
