"""Hierarchical shrinkage of a tree's means (Agarwal et al., arXiv:2202.00858)."""

from mvatool.events import Array
from mvatool.kernels.jit import kernel


@kernel(allocates=False)
def shrink_means(tree: Array, mean: Array, strengths: Array, shrunk: Array) -> None:
    """Fill `shrunk` (nodes, strengths): a cut's effect counts W / (W + strength) at weight W."""
    for k in range(len(strengths)):
        shrunk[0, k] = mean[0]
    for parent in range(len(tree)):
        node = tree[parent]
        if node.variable >= 0:
            for child in range(node.left, node.left + 2):
                effect = (mean[child] - mean[parent]) * node.hessian
                for k in range(len(strengths)):
                    shrunk[child, k] = shrunk[parent, k] + effect / (node.hessian + strengths[k])
