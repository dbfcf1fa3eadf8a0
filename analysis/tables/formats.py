"""A table as LaTeX, Markdown or CSV. Users' text stays text in each."""

import re
import unicodedata

import pandas as pd

from analysis.format import guarded

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    # After the end of a row, these would be read as options of \\.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "²": r"$^2$",
    "†": r"\dag{}",
    "∞": r"$\infty$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≈": r"$\approx$",
    "ε": r"$\varepsilon$",
    "λ": r"$\lambda$",
    "\N{MINUS SIGN}": "$-$",
}
_GREEK_CAPITALS = "ΓΔΘΛΞΠΣΦΨΩ"
_WIDEST_IN_A_COLUMN = 55
"""Characters of a row that fit one column of a page with two."""


def as_latex(title: str, frame: pd.DataFrame, note: str) -> str:
    """A float that needs only the package booktabs."""
    width = sum(3 + max(map(len, [*name.split("\n"), *frame[name]])) for name in frame) - 3
    sides = ["r" if _is_numeric(frame[name]) else "l" for name in frame]
    head = [_stacked(name, side) for name, side in zip(frame, sides, strict=True)]
    body = [list(map(_stacked, row, sides)) for row in frame.to_numpy()]
    kind = "table*" if width > _WIDEST_IN_A_COLUMN else "table"
    lines = [
        rf"\begin{{{kind}}}",
        r"\centering",
        rf"\caption{{{_latex(f'{title}. {note}'.strip())}}}",
        r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}",
        # A box of the line's width centres a table that is wider than the line.
        rf"\makebox[\linewidth]{{\begin{{tabular}}{{{''.join(sides)}}}",
        r"\toprule",
        " & ".join(head) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in body),
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"


def as_markdown(title: str, frame: pd.DataFrame, note: str) -> str:
    rows = [[_markdown(cell) for cell in row] for row in [frame.columns, *frame.to_numpy()]]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rule = [
        "-" * (width - 1) + (":" if _is_numeric(frame[name]) else "-")
        for name, width in zip(frame, widths, strict=True)
    ]
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in [rows[0], rule, *rows[1:]]]
    return "\n".join([*lines, "", f"**{_markdown(title)}.** {_markdown(note)}".rstrip(), ""])


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would take for a formula gets a leading ', as in the folder."""
    safe = frame.map(_guarded).rename(columns=lambda name: _guarded(name.replace("\n", " ")))
    return str(safe.to_csv(index=False, lineterminator="\n"))


def _is_numeric(cells: pd.Series) -> bool:
    filled = cells[cells != ""]
    return bool(filled.str.match(r"-?\d").mean() >= 0.5)


def _stacked(text: str, side: str) -> str:
    lines = [_latex(line) for line in text.split("\n")]
    joined = r"\\".join(lines)
    return (
        rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{joined}\end{{tabular}}" if lines[1:] else joined
    )


def _latex(text: str) -> str:
    escaped = "".join(map(_latex_character, _one_line(text)))
    escaped = re.sub(r"(?:^|(?<= )|(?<=\()|(?<=\{\[\}))-(?=\d)", "$-$", escaped)
    return re.sub("-(?=-)", "-{}", escaped)  # two hyphens would become a dash


def _latex_character(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    letter = unicodedata.name(character, "").rpartition(" ")[2].replace("LAMDA", "LAMBDA")
    if character in _GREEK_CAPITALS:
        return f"$\\{letter.title()}$"
    if "\N{GREEK SMALL LETTER ALPHA}" <= character <= "ω":
        return "$o$" if letter == "OMICRON" else f"$\\{letter.lower()}$"
    return character


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_|<>&$~]|\](?=[(\[]))", r"\\\1", _one_line(text))


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _guarded(cell: object) -> object:
    return guarded(cell) if isinstance(cell, str) else cell
