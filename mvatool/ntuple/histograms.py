"""Write histograms to a ROOT file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import uproot
from uproot.writing.identify import to_TAxis, to_TH1x

from mvatool.events import Array
from mvatool.files import atomic


@dataclass(frozen=True, eq=False)
class Histogram:
    edges: Array
    contents: Array
    variances: Array


def write_histograms(path: Path, histograms: Mapping[str, Histogram]) -> None:
    """TH1Ds with their sums of squared weights; a name may start with folders."""
    with atomic(path) as temporary, uproot.recreate(temporary) as file:
        for name, histogram in histograms.items():
            file[name] = _as_th1d(name.rpartition("/")[2], histogram)


def _as_th1d(title: str, histogram: Histogram) -> Any:
    edges, contents, variances = histogram.edges, histogram.contents, histogram.variances
    centres = (edges[1:] + edges[:-1]) / 2
    return to_TH1x(
        fName=None,
        fTitle=title,
        data=np.pad(contents, 1).astype(">f8"),
        fEntries=contents.sum() ** 2 / (variances.sum() or 1),
        fTsumw=contents.sum(),
        fTsumw2=variances.sum(),
        fTsumwx=contents @ centres,
        fTsumwx2=contents @ centres**2,
        fSumw2=np.pad(variances, 1).astype(">f8"),
        fXaxis=to_TAxis("xaxis", "score", len(contents), edges[0], edges[-1], edges.astype(">f8")),
    )
