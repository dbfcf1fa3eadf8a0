"""The commands that read a results folder, and the summary after a run."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from simulator.cli import terminal
from simulator.cli.options import Many, exit_statuses, option
from simulator.common.errors import InputError
from simulator.scenario.source import parse_values, split_assignment

if TYPE_CHECKING:
    from analysis import Results, Selection

SCREEN = 35
"""The most lines that are printed after a run."""

Folders = Annotated[list[Path], Argument(metavar="DIR...", help="Results folders.")]
Limits = Annotated[
    Many, option("--max", "METRIC=VALUE", 'Limit a cost or a leak: "client_bytes_max=50 MB".')
]
Least = Annotated[
    Many,
    option("--min", "METRIC=VALUE", "Choose the cheapest way to a validation score: hr10=0.6."),
]
By = Annotated[
    str | None,
    option("--by", "METRIC", "What to choose by. Default: val_hr10, or with --min bytes."),
]
Target = Annotated[
    float | None, option("--target", "HR10", "Compare cost and leak on reaching this HitRatio@10.")
]
Shown = Annotated[Many, option("--only", "VARIANT", "Take only this variant. May be repeated.")]
Where = Annotated[Many, option("--where", "KEY=V1,V2,...", "Take only runs with these values.")]
Renames = Annotated[Many, option("--rename", "OLD=NEW", "Give a variant another name.")]
Selected = Annotated[
    bool, Option("--selected", help="Take the winners of `select`. --max, --min and --by imply it.")
]


def select(
    folders: Folders,
    limits: Limits = None,
    least: Least = None,
    by: By = None,
    only: Shown = None,
    where: Where = None,
    as_json: Annotated[bool, Option("--json", help="Print a list of JSON objects.")] = False,
) -> None:
    """Choose each variant's settings and round on validation items, within limits."""
    with exit_statuses(), _analysis():
        from analysis.tables.selection import winner_differences, winners

        selection = _selection(_results(folders, only, where, None), limits, least, by)
        if as_json:
            print(selection.to_json())
        else:
            print(terminal.paragraph(str(selection), ""), end="")
            for one in (winners(selection, keys=True), winner_differences(selection)):
                if len(one.frame):
                    terminal.show_table(one.title, list(one.frame), one.frame.to_numpy(), one.note)
        _warn(selection)


def table(
    folders: Folders,
    form: Annotated[str, option("--format", "latex|markdown|csv", "Default: latex.")] = "latex",
    metrics: Annotated[
        Many, option("--metric", "NAME", "A column to show in place of the usual. May be repeated.")
    ] = None,
    title: Annotated[
        str | None, option("--title", "TEXT", "The report's table whose title holds this.")
    ] = None,
    target: Target = None,
    selected: Selected = False,
    limits: Limits = None,
    least: Least = None,
    by: By = None,
    only: Shown = None,
    where: Where = None,
    renames: Renames = None,
) -> None:
    """Print a table for a paper: by default, learning at equal cost and the best attacks."""
    with exit_statuses(), _analysis() as analysis:
        if form.lower() not in ("latex", "markdown", "csv"):
            raise InputError(f"--format is latex, markdown or csv, not {form!r}.")
        source: Results | Selection = (results := _results(folders, only, where, renames))
        if selected or limits or least or by:
            source = _selection(results, limits, least, by)
            _warn(source)
        chosen = analysis.paper_table(source, *_split(metrics), title=title, target=target)
        print(terminal.printable(getattr(chosen, f"to_{form.lower()}")()), end="")


def plot(
    folders: Folders,
    out: Annotated[Path | None, option("--out", "DIR", "Default: figures/ in the first.")] = None,
    formats: Annotated[Many, option("--format", "png|pdf|svg", "Default: png.")] = None,
    figures: Annotated[
        Many, option("--figure", "NAME", "A figure, such as convergence, or all.")
    ] = None,
    x: Annotated[
        str | None,
        option("--x", "COST", "messages, bytes, client_bytes_max, updates, rounds or time."),
    ] = None,
    metric: Annotated[
        str | None, option("--metric", "NAME", "Draw a column of runs.csv, or ATTACK.METRIC.")
    ] = None,
    against: Annotated[
        str | None, option("--against", "KEY", "Draw against this swept key.")
    ] = None,
    selected: Selected = False,
    limits: Limits = None,
    least: Least = None,
    by: By = None,
    only: Shown = None,
    where: Where = None,
    renames: Renames = None,
    no_bands: Annotated[bool, Option("--no-bands", help="Leave out the intervals.")] = False,
    width: Annotated[str | None, option("--width", "LENGTH", 'Such as "8.5 cm".')] = None,
    font_size: Annotated[
        float | None, option("--font-size", "POINTS", "Default: your matplotlibrc's, or 9.")
    ] = None,
) -> None:
    """Draw the figures that answer the run's question, or those that are named."""
    with exit_statuses(), _analysis() as analysis:
        results = _results(folders, only, where, renames)
        if selected or limits or least or by:
            selection = _selection(results, limits, least, by)
            results = selection.results
            _warn(selection)
        paths = analysis.plot(
            results,
            out,
            formats=_split(formats or ["png"]),
            x=x,
            metric=metric,
            against=against,
            figures=_split(figures),
            bands=not no_bands,
            width=width,
            font_size=font_size,
        )
        for path in paths:
            print(path)


def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="A results folder.")],
    target: Target = None,
) -> None:
    """Write report.html: the answer first, then the figures, the tables and the scenario."""
    with exit_statuses(), _analysis() as analysis:
        print(analysis.write_report(folder, target=target))


def present(folder: Path, report: bool, is_audit: bool = False) -> None:
    """Print one screen of results, and draw the figures or write the report."""
    from simulator.cli import shown

    # A report that is there already would otherwise describe an earlier grid.
    report = report or (folder / "report.html").exists()
    if (text := shown.recall(folder, (report, is_audit))) is not None:
        print(text)
        return
    with _analysis() as analysis:
        results = analysis.load_results(folder)
        places = [f"Figures: {folder / 'figures'}"]
        if report:
            places.append(f"Every table and figure: {folder / 'report.html'}")
        else:
            places.append(f"Every table and figure: arwsim report {shlex.quote(str(folder))}")
        if is_audit:
            table = analysis.paper_table(results, title="Audit of the guarantee")
            cells = terminal.fitted_table(list(table.frame), table.frame.to_numpy())
            screen = terminal.paragraph(table.title, "") + "\n"
            screen += cells + terminal.paragraph("", table.note)
        else:
            screen = summary(results, SCREEN - len(places) - 1)
        print(screen, flush=True)
        if report:
            analysis.write_report(results)
        elif not analysis.plot(results):
            del places[0]
    print(last := terminal.printable("\n".join(places)))
    shown.remember(folder, (report, is_audit), f"{screen}\n{last}")


def summary(results: "Results", most_lines: int) -> str:
    """The verdict. To fit, it gives up rows of its table, then details, then its last answers."""
    from analysis import verdict
    from analysis.tables.equal_quality import brief_at_target
    from analysis.tables.overview import overview

    answer = verdict(results)
    for rows in (12, 8, 5, 3):
        groups = answer.main_groups[:rows]
        if answer.opens_at_target:
            table = brief_at_target(results, groups)
        else:
            table = overview(results, groups, brief=True)
        below = terminal.paragraph("", table.note)
        if len(table.frame):
            below = terminal.fitted_table(list(table.frame), table.frame.to_numpy()) + below
        whole = [terminal.paragraph(one.answer, one.detail) for one in answer.findings]
        brief = [terminal.paragraph(one.answer, "") for one in answer.findings if one.answer]
        remarks = [one.detail for one in answer.findings if not one.answer]
        more = terminal.paragraph("", " ".join([*remarks, "The report has further findings."]))
        choices = [whole] if rows > 5 else [whole, [*brief, more]]
        if rows == 3:
            choices += [[*brief[:count], more] for count in range(len(brief) - 1, -1, -1)]
        for paragraphs in choices:
            screen = "\n".join([*paragraphs, below])
            if screen.count("\n") <= most_lines:
                return screen
    return screen


def _results(folders: list[Path], only: Many, where: Many, renames: Many) -> "Results":
    from analysis import load_results

    results = load_results(*folders)
    for text in where or ():
        key, values = split_assignment(text, "--where")
        results = results.where({key: parse_values(values)})
    if only:
        results = results.where(variant=only)
    names = {}
    for text in renames or ():
        # A variant's own name may hold "=".
        known = [name for name in results.grid.variants if text.startswith(f"{name}=")]
        old = max(known, key=len, default=text.partition("=")[0])
        if "=" not in text:
            raise InputError(f"--rename {text}: write OLD=NEW.")
        names[old] = text[len(old) + 1 :]
    return results.renamed(names) if names else results


def _selection(results: "Results", most: Many, least: Many, by: str | None) -> "Selection":
    import analysis

    limits = _bounds(most, "--max", '"bytes=5 GB"')
    return analysis.select(results, limits, by=by, least=_bounds(least, "--min", "hr10=0.6"))


def _bounds(texts: Many, flag: str, example: str) -> dict[str, str]:
    bounds: dict[str, str] = {}
    for text in texts or ():
        metric, equals, value = (part.strip() for part in text.partition("="))
        if not (metric and equals):
            raise InputError(f"{flag} {text}: write METRIC=VALUE, as in {example}.")
        if metric in bounds:
            raise InputError(f"{flag} names {metric} twice.")
        bounds[metric] = value
    return bounds


def _warn(selection: "Selection") -> None:
    for warning in selection.warnings:
        terminal.tell(f"Warning: {warning}")


def _split(texts: Many) -> list[str]:
    return [one for text in texts or () for one in text.split(",")]


@contextmanager
def _analysis() -> Iterator[Any]:
    import analysis

    try:
        yield analysis
    except analysis.ResultsError as error:
        raise InputError(str(error)) from None
