"""What a job says about how expressions are to be read. It travels in the weight file."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Variable:
    """One input of a model."""

    name: str
    expr: str
    missing: float | None = None  # the sentinel of this variable's branches, instead of the job's
    label: str = ""
    unit: str = ""


@dataclass(frozen=True)
class Collection:
    """The objects `source_*` that pass `cut`, in increasing order of `sort`."""

    source: str
    cut: str | None = None
    sort: str | None = None


@dataclass(frozen=True)
class Definitions:
    missing: float | None = None  # a value of a branch that means "not measured"
    define: dict[str, str] = field(default_factory=dict)
    objects: dict[str, Collection] = field(default_factory=dict)
    per: str | None = None  # the collection whose objects are the rows, instead of the entries
    replace: dict[str, str] = field(default_factory=dict)  # branch: what to read in its place
    # False gives ROOT's own reading, where NaN is a number, for the models of other tools.
    propagate_missing: bool = True

    def source_of(self, collection: str) -> str:
        """The collection in the file that a collection comes from, however indirectly."""
        for _ in self.objects:
            if collection in self.objects:
                collection = self.objects[collection].source
        return collection
