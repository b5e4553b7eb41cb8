"""What a section of the page is made of. Plain strings are paragraphs."""

import base64
import io
import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesnb.errors import visible

MAX_TABLE_ROWS = 300


class Picture(NamedTuple):
    source: str  # a data URI: as an image, an SVG can run no script
    description: str

    @classmethod
    def of(cls, plot: Axes | Figure, description: str) -> Self:
        figure: Any = plot.figure
        stream = io.StringIO()
        # Text stays text, so that the reader's fonts can draw any script.
        with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bayesnb"}):
            figure.savefig(stream, format="svg", metadata={"Date": None})
        plt.close(figure)
        encoded = base64.b64encode(visible(stream.getvalue()).encode()).decode()
        return cls(f"data:image/svg+xml;base64,{encoded}", description)


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    n_hidden: int
    # With a title, the table starts folded away.
    title: str | None

    @classmethod
    def of(cls, frame: pd.DataFrame, title: str | None = None) -> Self:
        rows = [list(map(_cell, row)) for row in frame.head(MAX_TABLE_ROWS).itertuples(index=False)]
        return cls([str(name).replace("_", " ") for name in frame.columns], rows, len(frame) - len(rows), title)


type Part = str | Picture | Table


class Section(NamedTuple):
    title: str
    parts: list[Part]


def in_prose(names: Iterable[object], most: int = 5) -> str:
    *first, last = map(str, names)
    if len(first) >= most:
        first, last = first[:most], f"{len(first) + 1 - most:,} more"
    return f"{', '.join(first)} and {last}" if first else last


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.3g}"
    return str(value)
