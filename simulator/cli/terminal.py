"""What the command line shows. Results go to standard output, all else to standard error."""

import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box, progress
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from simulator.common.errors import InputWarning

_WIDEST = 10_000
_PIPED, _WIDEST_TEXT = 80, 100
_GAP = 2


def _console(stderr: bool) -> Console:
    # Without markup, so that a variant called [bold] stays text.
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: object) -> str:
    """Control characters spelt out, so that a user's text cannot command the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], str(text))


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def restore_cursor() -> None:
    """A progress bar hides the cursor, and cannot show it again if its process is killed."""
    _console(stderr=True).show_cursor()


def show_table(
    title: str, columns: Sequence[str], rows: Iterable[Sequence[object]], note: str = ""
) -> None:
    """A table that is too wide for the terminal goes on below, with its naming columns repeated."""
    console = _console(stderr=False)
    if not console.is_terminal:
        console.width = _WIDEST
    cells = [[printable(cell) for cell in row] for row in rows]
    columns = [printable(name) for name in columns]
    widths = [
        _GAP + max(cell_len(line) for text in texts for line in text.split("\n"))
        for texts in zip(columns, *cells, strict=True)
    ]
    naming = list(range(list(columns).index("n") if "n" in columns else 1))
    parts = [naming.copy()]
    for column in range(len(naming), len(columns)):
        if parts[-1] != naming and sum(widths[k] for k in [*parts[-1], column]) > console.width:
            parts.append(naming.copy())
        parts[-1].append(column)
    console.print(Text(f"\n{printable(title)}" if title else "", style="bold"))
    for part in parts:
        headers = (Column(columns[k], overflow="fold") for k in part)  # never cut a number short
        table = Table(*headers, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, _GAP - 1, 0, 0))
        for row in cells:
            table.add_row(*(row[k] for k in part))
        console.print(table, *[""] * (part is not parts[-1]), soft_wrap=False)
    print(paragraph("", note), end="")


def paragraph(lead: str, text: str) -> str:
    """Wrapped lines that are ready to print, with the `lead` in bold."""
    words = Text.assemble((printable(lead), "bold"), " " if lead and text else "", printable(text))
    return _rendered(words) if words else ""


def fitted_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Lines that are ready to print. A name too long for the first column gets its own line."""
    headings = [printable(name).split("\n") for name in columns]
    depth = max(map(len, headings))
    head = list(zip(*([""] * (depth - len(lines)) + lines for lines in headings), strict=True))
    body = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(cell_len, texts)) for texts in zip(*head, *body, strict=True)]
    widths[0] = max(0, min(widths[0], _width() - sum(_GAP + width for width in widths[1:])))

    def line(row: Sequence[str]) -> str:
        name, *numbers = row
        above = ""
        if cell_len(name) > widths[0]:
            above, name = paragraph("", name), ""
        cells = map(set_cell_size, [name, *numbers], widths)
        return above + (" " * _GAP).join(cells).rstrip() + "\n"

    rule = "-" * (sum(widths) + _GAP * (len(widths) - 1)) + "\n"
    return "".join(map(line, head)) + rule + "".join(map(line, body))


def look() -> tuple[int, str | None]:
    """All that decides how a text comes out."""
    return _width(), _console(stderr=False).color_system


def _width() -> int:
    console = _console(stderr=False)
    return min(console.width, _WIDEST_TEXT) if console.is_terminal else _PIPED


def _rendered(content: Text) -> str:
    console = _console(stderr=False)
    console.width = _width()
    with console.capture() as capture:
        console.print(content, soft_wrap=False)
    return "".join(f"{line.rstrip()}\n" for line in capture.get().splitlines())


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the number of runs done. A log gets a line for each tenth."""
    console = _console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("runs, time left"),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        speed_estimate_period=3600,
        disable=not console.is_terminal,
    )
    task, tenths = bar.add_task(printable(label), total=total), 0
    bar.update(task, completed=0)

    def advance(done: float) -> None:
        nonlocal tenths
        bar.update(task, completed=done)
        if bar.disable and int(done) * 10 // total > tenths:
            tenths = int(done) * 10 // total
            left = (bar.tasks[0].elapsed or 0) * (total - done) / done
            tell(f"{label}: {int(done)}/{total} runs" + (f", {left:.0f} s left" if left else ""))

    with bar:
        yield advance


@contextmanager
def warnings_as_lines() -> Iterator[None]:
    """Show each distinct warning once, without the source line that raised it."""
    shown: set[str] = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            tell(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", InputWarning)
        warnings.showwarning = show
        yield
