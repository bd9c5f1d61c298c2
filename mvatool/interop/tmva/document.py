"""TMVA's XML: parsing it safely, and the parts that all its methods have."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array, Task
from mvatool.interop.source import MOST_OUTPUTS, MOST_VARIABLES, Wishes
from mvatool.model.limits import MOST_PARTS, limit
from mvatool.model.predictor import require

log = logging.getLogger(__name__)

TRUE = ("true", "t", "1", "ktrue")


def parse(text: str) -> Element:
    if "<!DOCTYPE" in text:
        raise UserError("it has a DOCTYPE, which could expand entities; TMVA never writes one")
    limit(text.count("<"), MOST_PARTS, "XML tags")
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise UserError(f"the XML is damaged or cut short ({error})") from None
    if root.tag != "MethodSetup":
        raise UserError("this XML is no TMVA weight file: it does not start with <MethodSetup>")
    return root


def child(element: Element, tag: str) -> Element:
    found = element.find(tag)
    if found is None:
        raise UserError(f"<{element.tag}> lacks <{tag}>")
    return found


def numbers(element: Element, count: int | None = None) -> Array:
    """The finite numbers in an element's text."""
    values = np.array((element.text or "").split(), float)
    require(count in (None, len(values)), f"<{element.tag}> should hold {count} numbers")
    require(np.isfinite(values).all(), f"<{element.tag}> holds a number that is not finite")
    return values


@dataclass(frozen=True)
class Setup:
    """One method: a whole file's, or a member of a Category."""

    element: Element
    wishes: Wishes = field(default_factory=Wishes)

    def repeats_fault(self, fault: str) -> bool:
        """Whether to do as the Reader does where it departs from the model that was trained."""
        if not self.wishes.as_trained:
            log.warning(
                "%s: today's TMVA::Reader %s. These scores repeat that, so they are the Reader's "
                "but not the trained model's; --as-trained gives those.",
                self.title,
                fault,
            )
        return not self.wishes.as_trained

    @property
    def kind(self) -> str:
        return self.element.attrib["Method"].partition("::")[0]

    @property
    def title(self) -> str:
        return self.element.attrib["Method"].partition("::")[2] or self.kind

    @property
    def weights(self) -> Element:
        return child(self.element, "Weights")

    @cached_property
    def info(self) -> dict[str, str]:
        entries = self.element.findall("GeneralInfo/Info")
        return {entry.get("name", ""): entry.get("value", "") for entry in entries}

    @cached_property
    def options(self) -> dict[str, str]:
        entries = self.element.findall("Options/Option")
        return {entry.get("name", ""): (entry.text or "").strip() for entry in entries}

    def option(self, name: str, default: str) -> str:
        """In lower case, since TMVA ignores the case of both names and values."""
        given = (value for key, value in self.options.items() if key.lower() == name.lower())
        return next(given, default).lower()

    def flag(self, name: str, default: bool) -> bool:
        return self.option(name, str(default)) in TRUE

    @property
    def task(self) -> Task:
        tasks: dict[str, Task] = {"regression": "regression", "multiclass": "multiclass"}
        return tasks.get(self.info.get("AnalysisType", "").lower(), "classification")

    @cached_property
    def variables(self) -> list[Element]:
        found = self.element.findall("Variables/Variable")
        declared = int(child(self.element, "Variables").attrib["NVar"])
        require(len(found) == declared > 0, "NVar is not the number of variables")
        limit(len(found), MOST_VARIABLES, "variables")
        return found

    @cached_property
    def targets(self) -> list[Element]:
        return self.element.findall("Targets/Target")

    @cached_property
    def spectators(self) -> list[Element]:
        return self.element.findall("Spectators/Spectator")

    @cached_property
    def classes(self) -> list[str]:
        found = [each.attrib["Name"] for each in self.element.findall("Classes/Class")]
        return found or ["Signal", "Background"]

    @property
    def scores(self) -> list[str]:
        """What the outputs are called."""
        if self.task == "classification":
            return [""]
        names = self.classes if self.task == "multiclass" else list(map(label, self.targets))
        limit(len(names), MOST_OUTPUTS, "outputs")
        return names or [""]


def label(variable: Element) -> str:
    return variable.get("Label", "").strip() or variable.attrib["Expression"]


def finder(
    variables: list[Element], keys: Sequence[str] = ("Label", "Expression")
) -> Callable[..., int]:
    """Gives the position of the first variable that has one of some names under one of the keys."""
    numbered = list(enumerate(variables))[::-1]
    known = {each.get(key, "").replace(" ", ""): k for key in keys[::-1] for k, each in numbered}

    def find(*names: str | None) -> int:
        for name in filter(None, names):
            if (number := known.get(name.replace(" ", ""))) is not None:
                return number
        raise UserError(f"it refers to '{names[0]}', which it does not declare")

    return find
