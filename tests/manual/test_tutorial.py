"""Follow docs/tutorial.md, command by command, on a small file."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from simulator.cli import app
from simulator.scenario.source import find_source
from tests.manual.pages import code_blocks

PAGE = "docs/tutorial.md"
pytestmark = pytest.mark.filterwarnings("ignore::simulator.InputWarning")


def write_ratings():
    rng = np.random.default_rng(0)
    rows = [
        f"u{user},i{user % 3 * 50 + item},{rng.integers(1, 6)},{1_700_000_000 + day * 86400}"
        for user in range(60)
        for day, item in enumerate(rng.permutation(50)[:12])
    ]
    Path("ratings.csv").write_text("\n".join(["user,item,rating,time", *rows]))


def typed(line):
    """Run a line as a shell would, and return what it printed."""
    command, _, target = line.partition(" > ")
    program, *arguments = shlex.split(command)
    assert program == "arwsim"
    arguments += ["--jobs", "1"] if arguments[0] == "sweep" else []
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    if target:
        Path(target).write_text(result.stdout, encoding="utf-8")
    return " ".join(result.stdout.split())


def test_the_tutorial_leads_from_a_csv_to_a_figure_and_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The reports' figures and tables would take most of the time, and have tests of their own.
    monkeypatch.setattr("analysis.report.summary_tables", lambda *_, **__: [])
    for figures in ("applicable_figures", "main_figures"):
        monkeypatch.setattr(f"analysis.report.{figures}", lambda *_: [])
    write_ratings()
    shipped = find_source("compare").text
    small = shipped.replace("rounds = 20", "rounds = 3").replace("0.05, 0.1, 0.2, ", "")
    Path("compare.toml").write_text(small.replace("attacks =", "victims = 3\nattacks ="))
    monkeypatch.setattr(
        "simulator.scenario.source.shipped", lambda: {"compare": Path("compare.toml")}
    )

    lines = "".join(code_blocks(PAGE, "sh")).replace("\\\n", "").splitlines()
    info, compared, _, answered, _, _ = map(typed, lines)
    assert "12 to 12, median 12" in info
    assert re.match(
        r"To reach a HitRatio@10 of [\d.]+ on validation items, .* sends [\d.]+ MB", compared
    )
    assert re.search(r"By then the server can recover, by name, .*\d+%", compared)
    assert "within the limits" in answered

    (paper,) = code_blocks(PAGE, "latex")
    table, figure = map(Path, re.findall(r"\\(?:input|includegraphics)\{(.+)\}", paper))
    rows = table.read_text(encoding="utf-8").partition(r"\midrule")[2]
    assert re.findall(r"^(\w[\w ]*) &", rows, re.MULTILINE)[:2] == ["Federated", "Secure groups"]
    points = float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", figure.read_bytes())[1])
    assert points / 72 * 2.54 == pytest.approx(8.5, abs=0.01)
    assert b"/FontFile2" in figure.read_bytes()
    assert b"/Type3" not in figure.read_bytes()

    (notebook,) = code_blocks(PAGE, "python")
    names = {}
    exec(notebook, names)
    assert str(names["selection"]) in answered
    assert Path("trade-off.pdf").is_file()
