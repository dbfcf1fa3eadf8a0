"""Draw the figures that fit some results into files, and clear away those that no longer do."""

import hashlib
import io
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import matplotlib

from analysis.errors import ResultsError, unknown
from analysis.figures.catalogue.files import applicable_figures, main_figures, paged
from analysis.figures.catalogue.of_learning import convergence_figures, sweep_figures
from analysis.figures.page import FigureSpec
from analysis.figures.style import file_settings
from analysis.format import write_file
from analysis.loading import takes_results
from analysis.metrics import check_cost, curve_metrics, measured
from analysis.results import Results
from analysis.statistics import fair_cost

# Without dates, the same results give the same bytes.
METADATA: dict[str, Any] = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
DRAWN = ".drawn.json"
_INCHES = {"cm": 1 / 2.54, "mm": 1 / 25.4, "in": 1.0, "pt": 1 / 72.27}  # TeX's point


@takes_results
def plot(
    results: Results,
    out: str | PathLike[str] | None = None,
    *,
    formats: Sequence[str] = ("png",),
    x: str | None = None,
    metric: str | None = None,
    against: str | None = None,
    figures: Sequence[str] = (),
    bands: bool = True,
    width: str | None = None,
    font_size: float | None = None,
) -> list[Path]:
    """Draw the figures that answer the run's question into `out`, by default its figures/.

    `figures` picks others by their file's name, or "all". `x` is the cost. With `metric` or
    `against` (a swept key), only that figure and the convergence are drawn. `width`, such as
    "8.5 cm", is each file's exact width, and `font_size` is in points. A file that you made or
    edited is never replaced.
    """
    formats = [name.lower() for name in ([formats] if isinstance(formats, str) else formats)]
    for name in formats:
        if name not in METADATA:
            raise unknown("figure format", name, METADATA)
    if x is not None:
        check_cost(x)
    if font_size is not None and not 4 <= font_size <= 40:
        raise ResultsError(f"The font size is in points, from 4 to 40, not {font_size}.")
    inches = None if width is None else _inches(width)
    names = [figures] if isinstance(figures, str) else list(figures)
    is_default = not (names or metric or against)
    specs = main_figures(results, x) if is_default else _figures(results, x, metric, against)
    by_name = {spec.name: spec for spec in specs}
    for name in names:
        if name not in ("all", *by_name):
            raise unknown("figure", name, [*by_name, "all"])
    if names and "all" not in names:
        specs = [by_name[name] for name in dict.fromkeys(names)]
    files = render(results, specs, formats, font_size, width=inches, bands=bands)
    return save(results, files, out)


def _figures(
    results: Results, x: str | None, metric: str | None, against: str | None
) -> list[FigureSpec]:
    if metric is None and against is None:
        return applicable_figures(results, x)
    if metric is not None:
        measured(results, metric)
    is_followed = metric in curve_metrics(results) and results.distinct_curves[metric].notna().any()
    specs: list[FigureSpec] = []
    if against or results.swept or not is_followed:
        specs = paged(sweep_figures(results, x or fair_cost(results), metric, against))
    if not specs and not is_followed:
        raise ResultsError(f"No run that has {metric} changes with a swept key.")
    curves = convergence_figures(results, x, metric if metric and is_followed else "hr10")
    return specs + paged([next(curves)])


def _inches(width: str) -> float:
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*(\w+)\s*", str(width))
    if not match or match[2] not in _INCHES or not 1.5 <= float(match[1]) * _INCHES[match[2]] <= 40:
        raise ResultsError(
            f'The width is {width!r}. Write it with a unit, as "8.5 cm", from 4 to 100 cm. Units: '
            f"{', '.join(_INCHES)}."
        )
    return float(match[1]) * _INCHES[match[2]]


def render(
    results: Results,
    specs: Sequence[FigureSpec],
    formats: Sequence[str] = ("png",),
    font_size: float | None = None,
    **layout: Any,
) -> dict[str, bytes]:
    """The content of each file, by its name."""
    # A figure travels without its tables, and a setting that failed leaves no mark of its own.
    runs = results.runs.drop_duplicates("run_id")
    failed = (runs["status"] != "ok").sum()
    note = f"{failed} of {len(runs)} runs failed and are not drawn." if failed else ""
    note = f"{results.inflation} {note}".strip()
    files = {}
    with matplotlib.rc_context(file_settings(font_size)):
        for spec in specs:
            figure = spec.draw(note=note, **layout)
            for name in dict.fromkeys(formats):
                content = io.BytesIO()
                figure.savefig(content, format=name, dpi=200, metadata=METADATA[name])
                files[f"{spec.name}.{name}"] = content.getvalue()
    return files


def save(
    results: Results, files: Mapping[str, bytes], out: str | PathLike[str] | None
) -> list[Path]:
    """Write figures, and remove those that we drew from another grid. The user's files stay.

    Outside the results' own figures/, what was drawn from other folders stays too.
    """
    own = results.folders[0].path / "figures"
    folder = own if out is None else Path(out)
    source = _checksum(str([one.path.resolve() for one in results.folders]).encode())
    grid = _checksum(results.grid.listing.encode())
    record = {
        name: entry
        for name, entry in _read_record(folder).items()
        if (folder / name).is_file()
        and _checksum((folder / name).read_bytes()) == entry["checksum"]
    }
    paths = []
    for name, content in files.items():
        path = folder / name
        while path.exists() and path.name not in record and path.read_bytes() != content:
            path = path.with_stem(f"{path.stem}.new")
        if path.name != name:
            warnings.warn(
                f"{folder / name} is yours, so the figure is in {path.name}.", stacklevel=4
            )
        write_file(path, content)
        record[path.name] = {"checksum": _checksum(content), "grid": grid, "source": source}
        paths.append(path)
    for name, entry in list(record.items()):
        if entry["grid"] != grid and (
            entry["source"] == source or folder.resolve() == own.resolve()
        ):
            (folder / name).unlink()
            del record[name]
    if record or (folder / DRAWN).exists():
        write_file(folder / DRAWN, json.dumps(record, indent=1, sort_keys=True).encode())
    return paths


def _read_record(folder: Path) -> dict[str, dict[str, str]]:
    """What we drew here before. Without a record that can be read, every file is the user's."""
    try:
        entries = json.loads((folder / DRAWN).read_text(encoding="utf-8")).items()
        return {
            name: {key: entry[key] for key in ("checksum", "grid", "source")}
            for name, entry in entries
            if Path(name).name == name
        }
    except (OSError, ValueError, AttributeError, KeyError, TypeError):
        return {}


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
