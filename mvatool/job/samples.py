"""The blocks of a job file that describe its samples."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from mvatool.dataset import Role
from mvatool.ntuple import Source, friend_source
from mvatool.settings import BadKeyError, Expression, Listed, Settings


class Friend(Settings):
    """A tree with one entry for each of the sample's, whose branches join the sample's."""

    files: str = Field(
        description="Its file. `{dir}`, `{stem}` and `{path}` stand for those of the sample's file."
    )
    tree: str | None = Field(None, description="Not needed where the file has one tree.")


def _friend(given: Any) -> Any:
    return {"files": given} if isinstance(given, str) else given


class Sample(Settings):
    """One process, or one set of data."""

    class_: str | None = Field(None, alias="class", description="Default: the sample's name.")
    files: Listed[str] = Field(
        min_length=1, description="Paths, globs, URLs, or `@list.txt` for a file that lists them."
    )
    tree: str | None = Field(None, description="Not needed where the file has one tree.")
    columns: Listed[str] = Field((), description="Names for a text table without a header.")
    friends: Listed[Annotated[Friend, BeforeValidator(_friend)]] = Field(
        (), description="Friend trees."
    )
    cut: Expression | None = Field(None, description="Applied together with the job's cut.")
    weight: Expression | None = Field(None, description="Default: the job's `weight`, or 1.")
    scale: float = Field(1, description="A constant factor on the weights.")
    xsec: float | None = Field(
        None, gt=0, description="In pb. The weight is multiplied by `lumi * xsec / sum_weights`."
    )
    sum_weights: float | str | None = Field(
        None,
        union_mode="left_to_right",
        description="A number, or `TREE/BRANCH` or `HISTOGRAM[BIN]` to sum over all the files.",
    )
    max_events: int | None = Field(
        None, ge=1, description="Keep this many selected events, at random; the yield stays."
    )
    train_weight: float = Field(
        1, gt=0, description="A factor on its share of its class in training, but not on its yield."
    )
    role: Role = Field(
        "train",
        description="`evaluate` counts in yields and plots but does not train. `data` does not "
        "inherit the job's `weight`, and is compared with the backgrounds.",
    )
    define: dict[str, Expression] = Field({}, description="Named expressions for this sample.")

    def source(self, path: str, folder: Path) -> Source:
        friends = tuple(friend_source(path, each.files, each.tree, folder) for each in self.friends)
        return Source(path, self.tree, self.columns, friends)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.xsec is None) != (self.sum_weights is None):
            given = "xsec" if self.xsec else "sum_weights"
            raise BadKeyError("`xsec` and `sum_weights` only work together", given)
        if self.role == "data" and (self.xsec or self.class_ or self.max_events):
            raise BadKeyError("data takes no `class`, `xsec` or `max_events`", "role")
        return self
