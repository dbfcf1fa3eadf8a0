"""One self-contained page: the answer, and then the details, folded away."""

import base64
from os import PathLike
from pathlib import Path

import jinja2

from analysis.equal_quality import check_target
from analysis.figures.catalogue.files import applicable_figures, main_figures
from analysis.format import write_file
from analysis.loading import takes_results
from analysis.names import key_words
from analysis.plotting import render, save
from analysis.results import Results
from analysis.summary import MOST_ROWS, verdict
from analysis.tables import summary_tables
from analysis.tables.overview import overview

# Pixels of a figure for each pixel of the page, so that all figures have text of one size.
PIXEL_RATIO = 1.6


@takes_results
def write_report(
    results: Results, out: str | PathLike[str] | None = None, *, target: float | None = None
) -> Path:
    """Write report.html, with every figure and table, into `out` or else the first folder.

    `target` is the HitRatio@10 at which designs are compared. Each data set has a default.
    """
    check_target(target)
    folder = results.folders[0].path if out is None else Path(out)
    specs = applicable_figures(results, None)
    images = render(results, specs)
    main = [f"{spec.name}.png" for spec in main_figures(results, None)]
    save(results, {name: images[name] for name in main}, folder / "figures")
    figures = []
    for spec in sorted(specs, key=lambda spec: not spec.is_main):
        image = images[f"{spec.name}.png"]
        width = int.from_bytes(image[16:20])  # from the PNG header
        encoded = base64.b64encode(image).decode()
        figures.append({"spec": spec, "image": encoded, "width": round(width / PIXEL_RATIO)})
    answer = verdict(results, target=target)
    tables = summary_tables(results, target=target)
    if len(answer.main_groups) > MOST_ROWS:
        tables.insert(0, overview(results))

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("analysis"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    runs = results.runs.drop_duplicates("run_id")
    page = environment.get_template("report.html").render(
        title=", ".join(dict.fromkeys(folder.scenario for folder in results.folders)),
        folders=results.folders,
        runs=len(runs),
        seeds=runs["seed"].nunique(),
        datasets=[name for name in runs["dataset"].unique() if name],
        swept=[key_words(key, results.swept) for key in results.swept],
        verdict=answer,
        figures=figures,
        tables=tables,
    )
    path = folder / "report.html"
    write_file(path, page.encode(errors="replace"))
    return path
