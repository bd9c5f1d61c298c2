"""Draw a summary's plots and write their files."""

import io
import warnings
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image, PngImagePlugin

from mvatool.files import atomic
from mvatool.job.report import Report
from mvatool.report.numbers import Json
from mvatool.report.pictures import Picture, signature
from mvatool.report.plots import checks, cuts, data, performance, training, variables
from mvatool.report.plots.sheet import LOOK, SIZES, mathematics

SECTIONS = {
    "Performance": performance.PLOTS,
    "Where to cut": cuts.PLOTS,
    "Checks": checks.PLOTS,
    "Variables": variables.PLOTS,
    "Training": training.PLOTS,
    "Data": data.PLOTS,
}


def draw_plots(summary: Json, settings: Report, folder: Path) -> list[Picture]:
    pictures = []
    with matplotlib.style.context(_styles(settings)), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        for section, plots in SECTIONS.items():
            for name, figure in (each for plot in plots for each in plot(summary)):
                _label(figure, settings.label)
                pictures.append(Picture(name, section, _png(figure, name)))
                for ending in settings.formats:
                    _write(folder / f"{name}.{ending}", figure, pictures[-1])
    return pictures


def _styles(settings: Report) -> list[Any]:
    """The margins are fixed, so an experiment's style may change anything but the sizes."""
    if not settings.style:
        return ["default", LOOK, SIZES]
    import mplhep

    # The styles' own fonts lack symbols such as the root sign.
    symbols = {"mathtext.fontset": "stixsans"}
    return ["default", getattr(mplhep.style, settings.style), symbols, SIZES]


def _label(figure: Figure, label: str) -> None:
    if label:
        left = figure.axes[0].get_position().x0
        top = 1 - 0.06 / figure.get_figheight()
        figure.text(left, top, mathematics(label), va="top", weight="bold", size=13)


def _png(figure: Figure, name: str) -> bytes:
    canvas, tags, file = FigureCanvasAgg(figure), PngImagePlugin.PngInfo(), io.BytesIO()
    canvas.draw()  # type: ignore[no-untyped-call]
    tags.add_text("Software", signature(name))
    image = Image.fromarray(np.asarray(canvas.buffer_rgba()))  # type: ignore[no-untyped-call]
    image.convert("RGB").save(file, "png", compress_level=1, pnginfo=tags)
    return file.getvalue()


def _write(path: Path, figure: Figure, picture: Picture) -> None:
    with atomic(path) as temporary:
        if path.suffix == ".png":
            temporary.write_bytes(picture.png)
        else:
            metadata = {"Creator": signature(picture.name)}
            figure.savefig(temporary, format=path.suffix[1:], metadata=metadata)
