import hashlib
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import analysis
from simulator import __version__
from simulator.cli import app
from simulator.data import named
from simulator.scenario.source import shipped
from tests.runs import SMALL


@pytest.fixture
def arwsim(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variants = '[variants."[bold]FL"]\nprotocol.kind = "fl"\n[variants.ARW]\n'
    (tmp_path / "study.toml").write_text(SMALL + variants)
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_run_prints_a_summary_and_draws_convergence(arwsim, tmp_path):
    result = arwsim("run study.toml --set stop.rounds=2 --jobs 1")
    folder = tmp_path / "results" / "study"
    runs = pd.read_csv(folder / "runs.csv")
    assert result.exit_code == 0
    assert runs["messages"].tolist() == [160, 88]
    assert "[bold]FL" in result.stdout
    assert f"{runs['hr10'][0]:.3f}" in result.stdout
    assert "40 users" in result.stderr
    assert (folder / "figures" / "convergence.png").stat().st_size > 0

    assert arwsim("plot results/study --format svg --x bytes --out drawn").exit_code == 0
    assert list((tmp_path / "drawn").glob("convergence*.svg"))


def test_the_same_command_again_draws_only_what_has_changed(arwsim, tmp_path, monkeypatch):
    drawn, plot = [], analysis.plot
    monkeypatch.setattr(analysis, "plot", lambda results: drawn.append(1) or plot(results))
    command = "run study.toml --only ARW --out o"
    first, again = arwsim(command), arwsim(command)
    assert (again.stdout, len(drawn)) == (first.stdout, 1)
    (tmp_path / "o" / "figures" / "convergence.png").unlink()
    assert arwsim(command).stdout == first.stdout
    assert (tmp_path / "o" / "figures" / "convergence.png").exists()
    assert arwsim(f"{command} --set stop.rounds=1").stdout != first.stdout

    record = json.loads((path := tmp_path / "o" / ".shown.json").read_text())
    path.write_text(json.dumps(record | {"text": "\x1b]0;title\x07"}))
    assert arwsim(f"{command} --set stop.rounds=1").stdout == "\\x1b]0;title\\x07\n"


def test_sweep_crosses_values_variants_and_seeds_and_reports(arwsim, tmp_path):
    result = arwsim("sweep study.toml --vary protocol.walk_length=2,5 --seeds 2 --out o --jobs 1")
    runs = pd.read_csv(tmp_path / "o" / "runs.csv")
    assert (result.exit_code, len(runs), runs["run_id"].nunique()) == (0, 8, 6)
    assert runs["protocol.walk_length"].tolist() == [2, 2, 5, 5] * 2
    assert "[bold]FL" in (tmp_path / "o" / "report.html").read_text()


def test_a_failed_run_gives_status_1_and_the_rest_go_on(arwsim, tmp_path):
    result = arwsim("sweep study.toml --only ARW --vary protocol.server_lr=1e9,1 --out o --jobs 1")
    assert result.exit_code == 1
    assert pd.read_csv(tmp_path / "o" / "runs.csv")["status"].tolist() == ["failed", "ok"]
    assert "Lower protocol.server_lr" in result.stderr


def test_check_shows_what_moves_with_a_swept_key(arwsim, tmp_path):
    result = arwsim("check study.toml --only ARW --vary protocol.walk_length=2,20 --seeds 3")
    rows = [line.split()[:5] for line in result.stdout.splitlines() if line.startswith("ARW")]
    assert rows == [["ARW", "2", "fl-arw", "20", "60"], ["ARW", "20", "fl-arw", "2", "42"]]
    assert "6 runs" in result.stdout
    assert "of memory" in result.stdout
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run quikstart", "Did you mean 'quickstart'"),
        ("run study.toml --set protocol.bta=1", "--set: unknown key 'protocol.bta'"),
        ("run study.toml --set seed", "write KEY=VALUE"),
        ("run study.toml --jobs 0", "--jobs must be 1 or more"),
        ("run study.toml --out study.toml", "is a file"),
        ("run study.toml --plugin none.py", "none.py cannot be read"),
        ("sweep study.toml --vary protocol.beta=0,2", "--vary: protocol.beta = 2"),
        ("plot nowhere", "does not exist"),
        ("report .", "not a results folder"),
        ("data info none.csv", "There is no file"),
        ("data fetch ml-100", "Did you mean 'ml-100k'"),
    ],
)
def test_bad_input_gets_one_message_and_status_2_before_any_work(arwsim, tmp_path, line, message):
    result = arwsim(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.count("Error:") == 1
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["study.toml"]


@pytest.mark.parametrize("line", ["run", "sweep", "table", "data info"])
def test_a_missing_argument_is_a_usage_error(arwsim, line):
    result = arwsim(line)
    assert (result.exit_code, "Missing argument" in result.stderr) == (2, True)


def test_data_info_counts_before_any_filter(arwsim, tmp_path):
    (tmp_path / "r.csv").write_text("user;item;rating\na;x;1\na;y;5\nb;x;4\nb;x;5\n")
    info = json.loads(arwsim("data info r.csv --json --set data.min_rating=3").stdout)
    assert (info["users"], info["items"], info["interactions"]) == (2, 2, 3)


def test_version_and_scenarios(arwsim):
    assert arwsim("--version").stdout == f"arwsim {__version__}\n"
    words = [line.split()[0] for line in arwsim("scenarios").stdout.splitlines() if line.strip()]
    names = [word for word in words if word in shipped()]
    assert names[:5] == ["quickstart", "compare", "walk-length-beta", "designs", "private"]
    assert sorted(names) == sorted(shipped())
    assert "[variants." in arwsim("scenarios quickstart").stdout


def test_help_imports_no_heavy_library():
    script = "import sys, simulator.cli; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "typer" in modules
    assert not {"numpy", "pandas", "numba", "pydantic", "analysis"} & set(modules)


def test_fetch_takes_the_archive_from_where_it_is_told(arwsim, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "copy.zip", "w") as archive:
        archive.writestr("set/ratings.csv", "user,item\na,x\n")
    checksum = hashlib.md5((tmp_path / "copy.zip").read_bytes()).hexdigest()
    gone = named.NamedSet((tmp_path / "gone.zip").as_uri(), f"md5:{checksum}", "ratings.csv")
    monkeypatch.setitem(named.NAMED_SETS, "tiny", gone)
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "cache")
    result = arwsim("data fetch tiny --from copy.zip")
    assert Path(result.stdout.strip()).read_text() == "user,item\na,x\n"


def test_a_figure_that_cannot_be_written_gives_status_1(arwsim, tmp_path):
    assert arwsim("run study.toml --only ARW --out o").exit_code == 0
    (tmp_path / "file").touch()
    (tmp_path / "o" / "report.html").mkdir()
    for line in ("plot o --out file/figures", "report o", "run study.toml --only ARW --out o"):
        result = arwsim(line)
        assert (result.exit_code, result.stderr.count("Error:")) == (1, 1)
