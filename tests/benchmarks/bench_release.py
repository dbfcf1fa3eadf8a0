"""Whole commands of this checkout against the last release, which is taken from the git history."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd
import pytest
from scipy.stats import sem, t

from simulator.experiment.worker import ONE_THREAD
from tests.manual.pages import ROOT

RELEASE = "fc23014"
ONE_ROUND = 'data.source = "ml-100k"\nstop.rounds = 1\n'
# The attacks that were the release's default.
ATTACKED = """
data.source = "ml-100k"
attacker.attacks = [
    "dcor", "pca", "membership", "unmix", "popularity", "touched", "pca-prior", "unmix-prior",
    "touched-prior", "membership-whitened", "link", "pool",
]
"""
MILLION = """
data = { users = 1000000, items = 20000, mean_profile = 30 }
protocol.walk_ratio = 0.001
stop.rounds = 20
evaluation.users = 10000
"""


class Version:
    def __init__(self, code, folder):
        self.code, self.folder = code, folder
        self.run(ATTACKED + "stop.rounds = 5")  # compiles

    def run(self, text, *options, again=False, **variables):
        """The CPU seconds and the peak megabytes of `arwsim run`. Without text, of quickstart."""
        if not again:
            shutil.rmtree(self.folder / "out", ignore_errors=True)
        (self.folder / "bench.toml").write_text(text)
        arguments = ["run", "bench.toml" if text else "quickstart", "--out", "out", "--jobs", "1"]
        data = Path(os.environ["ARWSIM_DATA"]).resolve()
        variables |= {"PYTHONPATH": str(self.code), "ARWSIM_DATA": str(data)}
        variables["PYTHONDONTWRITEBYTECODE"] = ""  # an installed package has its bytecode
        command = subprocess.Popen(
            [sys.executable, "-m", "simulator", *arguments, *options],
            cwd=self.folder,
            env=os.environ | ONE_THREAD | variables,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, command.returncode, usage = os.wait4(command.pid, 0)
        assert command.returncode == 0
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6

    def scores(self):
        attacks = pd.read_csv(self.folder / "out" / "attacks.csv")
        return attacks.set_index(["target", "attack", "metric"])["value"]


@pytest.fixture(scope="module")
def versions(tmp_path_factory, real_data):
    real_data("ml-100k")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs the commit {RELEASE} in the git history")
    release = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=release, check=True)
    return [Version(code, tmp_path_factory.mktemp("run")) for code in (ROOT, release)]


def ratio(title, pairs):
    found = median(ours / theirs for ours, theirs in pairs)
    sides = " against ".join(f"{median(side):.1f}" for side in zip(*pairs, strict=True))
    print(f"\n{title}: {sides}, ratio {found:.2f}")
    return found


@pytest.fixture(scope="module")
def attacked(versions):
    """For three seeds and each version: the seconds, the seconds again, and the scores."""

    def measured(version, seed):
        text = f"seed = {seed}{ATTACKED}"
        return version.run(text)[0], version.run(text, again=True)[0], version.scores()

    return [[measured(one, seed) for one in versions] for seed in range(3)]


def test_fifty_rounds_with_attacks(attacked):
    assert (
        ratio("Fifty rounds with attacks", [[one[0] for one in pair] for pair in attacked]) <= 0.5
    )


def test_the_same_again(attacked):
    assert ratio("The same again", [[one[1] for one in pair] for pair in attacked]) <= 0.2


def test_no_attack_is_weaker(versions, attacked):
    """Under the release's own step and uploads, since another model leaks otherwise."""
    alike = "protocol.server_lr = 1\nnetwork.changed_rows_only = false\n"
    ours = []
    for seed in range(3):
        versions[0].run(f"seed = {seed}{ATTACKED}{alike}")
        ours.append(versions[0].scores())
    theirs = pd.concat([pair[1][2] for pair in attacked], axis="columns")
    table = pd.DataFrame({"ours": sum(ours) / 3, "theirs": theirs.mean(axis="columns")}).dropna()
    margins = pd.Series(t.ppf(0.975, 2) * sem(theirs, axis=1), theirs.index)
    table["lowest"] = table["theirs"] - margins
    print(f"\n{table.round(3)}")
    assert (table["ours"] >= table["lowest"] - 1e-6).all()


def test_one_round(versions):
    assert (
        ratio("One round", [[one.run(ONE_ROUND)[0] for one in versions] for _ in range(5)]) <= 0.6
    )


def test_one_round_with_nothing_compiled(versions):
    def cold(version):
        with tempfile.TemporaryDirectory() as cache:
            return version.run(ONE_ROUND, NUMBA_CACHE_DIR=cache)[0]

    assert ratio("Nothing compiled", [list(map(cold, versions)) for _ in range(3)]) <= 0.6


def test_quickstart(versions):
    pairs = [[one.run("")[0] for one in versions] for _ in range(3)]
    assert ratio("quickstart", pairs[1:]) <= 0.6


def test_a_million_clients(versions):
    seconds, megabytes = zip(*(one.run(MILLION) for one in versions), strict=True)
    ratios = ratio("A million clients, seconds", [seconds]), ratio("Megabytes", [megabytes])
    assert max(ratios) <= 1
