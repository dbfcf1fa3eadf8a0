"""Writes the reference pages from the code: `make reference`."""

import ast
import csv
import importlib
import inspect
import json
import tomllib
import warnings
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import typer

import simulator
from analysis.format import COLUMNS, FILES, RUN_FILES
from simulator import cli
from simulator.common.config import Config
from simulator.common.registry import registered
from simulator.engine.base import Protocol
from simulator.extend import Aggregator, Attack, Behaviour, Codec, Decoder, Model, Topology
from simulator.privacy.scoring.people import Attribute
from simulator.scenario.schema import choices, schema
from tests.manual.pages import ROOT

FAMILIES = {
    "model": [Model],
    "graph": [Topology],
    "network": [Codec],
    "protocol": [Protocol, Aggregator],
    "attacker": [Attack, Decoder, Behaviour],
}
# Between them, its runs write every table, and every column that synthetic data can have.
EVERYTHING = """
data = { users = 30, items = 130, mean_profile = 8, validation = true, non_members = 0.2 }
model.factors = 2
graph.degree = 4
stop.rounds = 2
sketch = { length = 50, exchange_rounds = 1 }
attacker = { samples = 2, victims = 2, attacks = ["pca", "pool", "single"] }

[variants.similar]
graph.kind = "similar"
protocol.buffer = 2
network.loss = 0.01
defence = { clip = 1, noise = 0.01 }
attacker = { position = ["server", "peers"], fraction = 0.3, behaviour = "promote" }

[variants.private]
protocol.kind = "fl"
defence = { clip = 1, epsilon = 8 }
attacker = { audit = true, audit_replays = 1, attacks = ["membership-public"] }

[variants.tuned]
model.leaky_negatives = true
tune."model.learning_rate" = [0.05, 0.1]
evaluation.full = true
"""


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


def in_one_line(text):
    return " ".join(text.split())


def first_paragraph(thing):
    return in_one_line((thing.__doc__ or "").split("\n\n")[0])


def key_docstrings(config):
    """The text below each key. It is read here, since that would slow down every command."""
    found = {}
    for base in reversed(config.__mro__[: config.__mro__.index(Config)]):
        (definition,) = ast.parse(inspect.getsource(base)).body
        for key, text in pairwise(definition.body):
            if isinstance(key, ast.AnnAssign) and isinstance(text, ast.Expr):
                found[key.target.id] = text.value.value
    return found


def keys():
    yield "# Scenario keys\n"
    yield "Each key of a [scenario](sweeps.md), with its default if it has one."
    for table, configs in schema().items():
        components = [one for base in FAMILIES.get(table, []) for one in registered(base).values()]
        fields = {name: field for config in configs for name, field in config.model_fields.items()}
        meanings = {name: text for one in configs for name, text in key_docstrings(one).items()}
        by_users = defaultdict(list)
        for name, field in fields.items():
            meaning = in_one_line(meanings[name])
            if any(f"`{one}`" not in meaning for one in choices(field.annotation)):
                meaning += f" One of {listed(choices(field.annotation))}."
            owners = [one for one in components if name in one.config_type().model_fields]
            users = [one.name for one in owners]
            by_default = defaultdict(list)
            for one in owners:
                by_default[json.dumps(one.config_type().model_fields[name].default)].append(
                    one.name
                )
            usual, *others = by_default or [json.dumps(field.default)]
            defaults = [f"`{usual}`", *(f"`{one}` for {listed(by_default[one])}" for one in others)]
            default = "" if field.default is None else f" ({'; '.join(defaults)})"
            by_users[listed(users)].append(f"- `{name}`{default}: {meaning}")
        yield f"\n## [{table}]" if table else "\n## Top level"
        for users, lines in by_users.items():
            yield f"\nFor {users}:\n" if users else ""
            yield from lines


def leaf_commands(group, prefix):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from leaf_commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def commands():
    yield "# Commands\n"
    yield in_one_line(cli.EXIT_STATUSES)
    explained = set()
    for name, command in leaf_commands(typer.main.get_command(cli.app), "arwsim"):
        usage, new, as_above = [name], [], []
        for one in command.params:
            if one.param_type_name == "argument":
                argument = one.metavar or one.name.upper()
                usage.append(argument if one.required else f"[{argument}]")
                continue
            option = f"{one.opts[0]} {one.metavar}" if one.metavar else one.opts[0]
            line = f"- `{option}`: {one.help}"
            if line in explained:
                as_above.append(one.opts[0])
            else:
                new.append(line)
            explained.add(line)
        yield f"\n## {' '.join(usage)}\n"
        yield in_one_line(command.help) + (f" Takes {listed(as_above)}." if as_above else "")
        if new:
            yield "\n" + "\n".join(new)


def header(path):
    with path.open(encoding="utf-8", newline="") as file:
        return next(csv.reader(file))


def columns():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", simulator.InputWarning)
        results = simulator.run(tomllib.loads(EVERYTHING))
    assert set(results.runs["status"]) == {"ok"}, list(results.runs["reason"])
    folder = Path(results)
    written = {path.name for path in folder.glob("runs/*/*")}
    assert written <= set(RUN_FILES), "describe the new file in analysis/format.py"

    yield "# The results folder\n"
    yield (
        "The tables are UTF-8 CSV that join on `run_id`. An empty cell does not apply. Text that a "
        "spreadsheet would take for a formula gets a leading `'`, which `analysis.load_results` "
        "removes.\n"
    )
    yield from (f"- `{name}`: {meaning}" for name, meaning in FILES.items())
    yield "\n## A run's folder\n"
    yield from (f"- `{name}`: {meaning}" for name, meaning in RUN_FILES.items())

    yield "\n## runs.csv\n"
    yield from explained_columns("runs.csv", folder.glob("runs.csv"), results.labels.metrics)
    by_topic = defaultdict(list)
    for name, metric in results.labels.metrics.items():
        if name in results.runs:
            label = "" if metric.label.lower() == name else f": {metric.label}"
            by_topic[metric.topic].append(f"`{name}`{label}.")
    for topic, entries in sorted(by_topic.items()):
        yield f"\n**{topic.capitalize()}.** " + "\n".join(entries)
    yield (
        "\nWhere users have several test items, `user_recall10` and `user_ndcg10` are means over "
        "users. A model that predicts ratings adds `rmse`, `val_rmse` and `mean_rating_rmse`. "
        "Traffic through a node is what it sent plus what it received."
    )
    yield "\n## attacks.csv\n"
    yield from explained_columns("attacks.csv", folder.glob("attacks.csv"), ())
    metrics = dict.fromkeys([*results.labels.attack_metrics, *Attribute.metrics])
    yield f"\nThe metrics are {listed(metrics)}."
    yield "\n## users.csv\n"
    yield from explained_columns("users.csv", sorted(folder.glob("runs/*/users.csv")), ())


def explained_columns(table, paths, labelled):
    """Fails for a column that is written and not explained, or explained and not written."""
    written = {name for path in paths for name in header(path)} - {"run_id", *labelled}
    explained = {name for names in COLUMNS[table] for name in names.split()}
    assert written == explained, f"mend COLUMNS in analysis/format.py: {written ^ explained}"
    for names, meaning in COLUMNS[table].items():
        yield f"- {listed(names.split())}: {meaning}"


def draws(thing):
    return inspect.isfunction(thing) and "ax" in inspect.signature(thing).parameters


def python():
    yield "# Python names\n"
    yield "`help(name)` gives the arguments and the rest."
    for name in ("simulator", "analysis"):
        module = importlib.import_module(name)
        yield f"\n## {name}\n"
        things = {one: getattr(module, one) for one in module.__all__}
        figures = [one for one in things if draws(things[one])]
        for one, thing in things.items():
            is_ours = inspect.isclass(thing) or inspect.isfunction(thing)
            meaning = first_paragraph(thing) if is_ours else ""
            if one not in figures:
                yield f"- `{one}`: {meaning}" if meaning else f"- `{one}`"
        if figures:
            yield f"\nEach of these draws one data set on an `ax`: {listed(figures)}."
    for name in ("simulator.extend", "simulator.privacy.attacks", "simulator.privacy.sketches"):
        module = importlib.import_module(name)
        yield f"\n## {name}\n"
        yield f"{first_paragraph(module)}\n\n{listed(module.__all__)}."


PAGES = {ROOT / "docs" / f"{one.__name__}.md": one for one in (keys, commands, columns, python)}


def render(page):
    return "\n".join(PAGES[page]()) + "\n\n`make reference` writes this page from the code.\n"


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(render(page), encoding="utf-8")
