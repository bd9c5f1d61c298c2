"""Trees as TMVA's gradient-boosted ones, whose response tanh(sum of leaves) is then 2D - 1."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import zip_longest

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array, Task
from mvatool.interop.export.graph import calibration_as_network
from mvatool.interop.trees import locate_nodes
from mvatool.model.calibration import Calibration
from mvatool.model.combinations import Chain
from mvatool.model.fill import Fill
from mvatool.model.forest import Forest
from mvatool.model.linear import Affine
from mvatool.model.predictor import Predictor

# Recognising markers may add this many nodes, about 100 MB.
MOST_EXTRA_NODES = 800_000
BEYOND_ALL_CUTS = 3e38
# What the cuts on the way to a node say of a variable, relative to its marker.
BELOW, MISSING, ABOVE = -1, 0, 1

# A leaf's value, or a cut's variable and threshold and the branches below and above it.
Branch = float | tuple[int, float, "Branch", "Branch"]


class TooManyNodesError(Exception):
    pass


def _steps(predictor: Predictor) -> tuple[Predictor, ...]:
    return predictor.steps if isinstance(predictor, Chain) else (predictor,)


def holds_trees(predictor: Predictor) -> bool:
    return any(isinstance(step, Forest) for step in _steps(predictor))


def write_bdt(predictor: Predictor, task: Task, markers: Array, twice: bool) -> str:
    """With `twice`, the variables that have a marker come again at the end, missing values high."""
    forest, mixing = _forest_and_transform(predictor, markers)
    if task == "regression" and len(forest.base) > 1:
        raise UserError("a TMVA BDT has only one target. Train one for each, or use --to cpp.")
    if twice:
        marked = ~np.isnan(markers)
        again = np.where(marked, len(markers) + np.cumsum(marked) - 1, np.arange(len(markers)))
        high = forest.missing_right & (forest.variable >= 0)
        variable = np.where(high, again[forest.variable], forest.variable)
        # An infinite threshold parts the missing values from all the others.
        threshold = np.clip(forest.threshold, -BEYOND_ALL_CUTS / 2, BEYOND_ALL_CUTS / 2)
        forest = replace(forest, variable=variable, threshold=threshold)
    router = _Router(
        forest, {} if twice else {k: m for k, m in enumerate(markers.tolist()) if m == m}
    )
    factor = 0.5 if task == "classification" else 1.0
    # Tree i belongs to class i mod K. The first of each class is its constant.
    by_output = (forest.root[forest.output == output] for output in range(len(forest.base)))
    rounds = zip_longest(*([router.branch(r, {}) for r in own] for own in by_output), fillvalue=0.0)
    trees: list[Branch] = [*forest.base.tolist(), *(tree for each in rounds for tree in each)]
    lines = [
        '<Options><Option name="BoostType" modified="Yes">Grad</Option></Options>',
        f'<Weights NTrees="{len(trees)}" AnalysisType="1">',
    ]
    for number, tree in enumerate(trees):
        # In regression, the first tree's weight is added to the sum.
        weight = int(task != "regression")
        lines.append(f'<BinaryTree type="DecisionTree" boostWeight="{weight}" itree="{number}">')
        lines += [*_nodes(tree, "s", 0, factor, mixing), "</BinaryTree>"]
    return "\n".join([*lines, "</Weights>"])


def _forest_and_transform(predictor: Predictor, markers: Array) -> tuple[Forest, Affine | None]:
    steps = _steps(predictor)
    where = next(k for k, step in enumerate(steps) if isinstance(step, Forest))
    forest = steps[where]
    assert isinstance(forest, Forest)
    for step in steps[where + 1 :]:
        width = len(forest.base)
        step = calibration_as_network(step, width) if isinstance(step, Calibration) else step
        if not isinstance(step, Affine) or np.any(step.matrix != np.diag(np.diag(step.matrix))):
            raise UserError("a TMVA BDT cannot hold what follows these trees. Try --to cpp.")
        scale = np.diag(step.matrix)
        value = forest.value * scale[forest.output[locate_nodes(forest)[0]]]
        forest = replace(forest, value=value, base=forest.base * scale + step.offset)
    return forest, _mixing(steps[:where], markers) if where else None


def _mixing(steps: tuple[Predictor, ...], markers: Array) -> Affine:
    """Linear transforms as one, for TMVA's Fisher cuts."""
    if not np.isnan(markers).all() or not all(isinstance(s, Fill | Affine) for s in steps):
        raise UserError(
            "a TMVA BDT can hold only a linear `transform`, and only of variables that are never "
            "missing. Train without `transform`, or use --to cpp."
        )
    matrix, offset = np.eye(len(markers)), np.zeros(len(markers))
    for step in steps:
        if isinstance(step, Affine):
            matrix, offset = step.matrix @ matrix, step.matrix @ offset + step.offset
    return Affine(matrix, offset)


def _next(value: float, towards: float) -> float:
    return float(np.nextafter(np.float32(value), np.float32(towards)))


@dataclass
class _Router:
    """Adds the cuts that send a marker where the missing value would go."""

    forest: Forest
    markers: dict[int, float]
    nodes: int = field(default=0, init=False)

    def branch(self, node: int, known: dict[int, int]) -> Branch:
        forest = self.forest
        self.nodes += 1
        if self.nodes > len(forest.value) + MOST_EXTRA_NODES:
            raise TooManyNodesError
        variable, threshold = int(forest.variable[node]), float(forest.threshold[node])
        if variable < 0:
            return float(forest.value[node])
        children, missing_side = (
            (forest.left[node], forest.right[node]),
            int(forest.missing_right[node]),
        )
        marker, state = self.markers.get(variable), known.get(variable)
        if state == MISSING:
            return self.branch(children[missing_side], known)
        if marker is None or state is not None:
            if marker is not None and (marker > threshold) == (state == ABOVE):
                return self.branch(children[state == ABOVE], known)
            return (
                variable,
                threshold,
                self.branch(children[0], known),
                self.branch(children[1], known),
            )

        def given(child: int, state: int) -> Branch:
            return self.branch(children[child], known | {variable: state})

        side = int(marker > threshold)
        far = given(1 - side, BELOW if side else ABOVE)
        if side == missing_side:
            near = self.branch(children[side], known)
        else:
            from_marker = variable, marker, given(missing_side, MISSING), given(side, ABOVE)
            near = variable, _next(marker, -np.inf), given(side, BELOW), from_marker
        return (variable, threshold, far, near) if side else (variable, threshold, near, far)


def _nodes(
    branch: Branch, position: str, depth: int, factor: float, mixing: Affine | None
) -> Iterator[str]:
    start = f'<Node pos="{position}" depth="{depth}" cType="1" purity="0"'
    if not isinstance(branch, tuple):
        yield f'{start} IVar="-1" Cut="0" res="{branch * factor:.9g}" nType="-99"/>'
        return
    variable, threshold, below, above = branch
    cut = _next(threshold, np.inf)  # TMVA asks for x >= cut.
    if mixing is None:
        yield f'{start} IVar="{variable}" Cut="{cut:.9g}" res="0" nType="0">'
    else:  # The transformed value would be rounded to float32, so the boundary lies half way.
        terms = [*mixing.matrix[variable], mixing.offset[variable] - (threshold + cut) / 2]
        plane = " ".join(f'fC{k}="{term:.17g}"' for k, term in enumerate(terms))
        counts = f'NCoef="{len(terms)}" IVar="{len(terms) - 1}"'
        yield f'{start} {counts} {plane} Cut="0" res="0" nType="0">'
    yield from _nodes(below, "l", depth + 1, factor, mixing)
    yield from _nodes(above, "r", depth + 1, factor, mixing)
    yield "</Node>"
