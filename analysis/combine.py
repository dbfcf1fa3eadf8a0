"""Join the runs of several folders without pooling what differs."""

import json
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import pandas as pd

from analysis.folder import Folder, as_numbers

# The keys that change which cases are scored.
_SELECTING = (
    *("data.source", "data.users", "data.items", "data.mean_profile", "data.non_members"),
    *("data.test_source", "data.test_share", "data.hold_out", "data.min_rating"),
    *("data.min_user_interactions", "data.min_item_interactions"),
)


def combine_runs(folders: Sequence[Folder]) -> tuple[pd.DataFrame, list[str]]:
    """One table of runs, in which a variant's name means one thing, and the variants in order."""
    swept = list(dict.fromkeys(key for folder in folders for key in folder.swept))
    tables = [_with_datasets(folder.table("runs"), folder.swept) for folder in folders]
    if len(folders) > 1:
        _rename_clashing_datasets(folders, tables)
    for folder, table in zip(folders, tables, strict=True):
        _rename_data_of_variants(folder, table)
    variants = []
    for folder, table, names in zip(folders, tables, _variant_names(folders, tables), strict=True):
        table["variant"] = table["variant"].map(names).astype(object)
        variants += [names[name] for name in (*folder.variants, *names) if name in names]
    runs = pd.concat(tables, ignore_index=True)
    for key in swept:
        cells = runs[key].fillna("").replace({"True": "true", "False": "false"})
        numbers = as_numbers(cells)
        runs[key] = cells.where(cells != "") if numbers is None else numbers

    # A run that failed in one folder and finished in another has finished.
    is_ok = runs["status"] == "ok"
    runs = runs[is_ok | ~is_ok.groupby([runs["variant"], runs["run_id"]]).transform("any")]
    runs = runs.drop_duplicates(["variant", "run_id", *swept, "seed"])
    return runs.reset_index(drop=True), list(dict.fromkeys(variants))


def _with_datasets(runs: pd.DataFrame, swept: Sequence[str]) -> pd.DataFrame:
    """Give every row a data set's name, one for each source; a failed run may have none."""
    for column in ("dataset", "reason", *swept):
        if column not in runs:
            runs[column] = ""
    source = runs["data.source"] if "data.source" in swept else pd.Series("", runs.index)
    named = runs["dataset"].where(runs["dataset"] != "")
    named = named.fillna(named.groupby([runs["variant"], source]).transform("first"))
    if (named.groupby(source).nunique() <= 1).all():
        named = named.fillna(named.groupby(source).transform("first"))
    named = named.fillna(source)
    ambiguous = source.where(source != "").groupby(named).transform("nunique") > 1
    runs["dataset"] = named.mask(ambiguous & (source != ""), source).astype(object)
    return runs


def _rename_data_of_variants(folder: Folder, runs: pd.DataFrame) -> None:
    """Variants that filter or split one source differently have different data sets."""
    for name, same_name in runs.groupby("dataset"):
        fixed = {one: _fixed_data(folder, own) for one, own in same_name.groupby("variant")}
        differing = [
            key for key in _SELECTING if len({one[key] for one in fixed.values() if key in one}) > 1
        ]
        for variant, one in fixed.items():
            if told := [f"{key} = {one[key]}" for key in differing if one.get(key) is not None]:
                rows = same_name.index[same_name["variant"] == variant]
                runs.loc[rows, "dataset"] = f"{name} ({', '.join(told)})"


def _fixed_data(folder: Folder, runs: pd.DataFrame) -> dict[str, Any]:
    """The selecting keys that a variant does not sweep. None stands for one that is unset."""
    settings, axes = folder.settings(runs["run_id"].iloc[0]), _axes(folder, runs)
    return {key: settings.get(key) for key in _SELECTING if key not in axes} if settings else {}


def _axes(folder: Folder, runs: pd.DataFrame) -> list[str]:
    """The keys that a variant's runs sweep."""
    return sorted(key for key in folder.swept if (runs[key] != "").any())


def _folder_names(folders: Sequence[Folder]) -> list[str]:
    short = [folder.path.resolve().name for folder in folders]
    return short if len(set(short)) == len(short) else [str(folder.path) for folder in folders]


def _rename_clashing_datasets(folders: Sequence[Folder], tables: Sequence[pd.DataFrame]) -> None:
    """Other data under one name, like two files called ratings.csv, gets its folder's name too."""
    # For each name: the contents that go by it, each with the folders that hold them.
    clusters: dict[str, list[tuple[set[object], list[int]]]] = {}
    for index, (folder, table) in enumerate(zip(folders, tables, strict=True)):
        for name, runs in table[table["status"] == "ok"].groupby("dataset"):
            contents = {_content(folder, name, run) for run in runs.to_dict("records")}
            same_name = clusters.setdefault(name, [])
            if cluster := next((one for one in same_name if one[0] & contents), None):
                cluster[1].append(index)
            else:
                same_name.append((contents, [index]))
    for name, same_name in clusters.items():
        for _, members in same_name if len(same_name) > 1 else ():
            label = f"{name} ({_folder_names(folders)[members[0]]})"
            for index in members:
                tables[index].loc[tables[index]["dataset"] == name, "dataset"] = label


def _content(folder: Folder, name: str, run: dict[str, Any]) -> object:
    settings = folder.settings(run["run_id"])
    # A folder of an earlier format lacks some of these keys, and had these values.
    split = (
        settings.get("data.test_share"),
        settings.get("data.hold_out", "latest"),
        settings.get("data.non_members", 0),
    )
    if name == "synthetic":  # its checksum follows the seed
        return run.get("users"), run.get("items"), settings.get("data.mean_profile"), split
    return folder.record(run["run_id"]).get("data_checksum"), split


def _variant_names(
    folders: Sequence[Folder], tables: Sequence[pd.DataFrame]
) -> list[dict[str, str]]:
    """For each folder, its variants' names: with the folder's own where two folders disagree."""
    conflicts = set()
    for first, second in combinations(range(len(folders)), 2):
        theirs = dict(iter(tables[second].groupby(["variant", "dataset"])))
        for (variant, dataset), ours in tables[first].groupby(["variant", "dataset"]):
            others = theirs.get((variant, dataset))
            if others is not None and not _agree(folders[first], ours, folders[second], others):
                conflicts.add((variant, first, second))
    short = _folder_names(folders)

    names = [{variant: variant for variant in table["variant"]} for table in tables]
    for variant in {conflict[0] for conflict in conflicts}:
        clusters: list[list[int]] = []
        for index in (index for index, own in enumerate(names) if variant in own):
            for cluster in clusters:
                if not any((variant, member, index) in conflicts for member in cluster):
                    break
            else:
                clusters.append(cluster := [])
            cluster.append(index)
            names[index][variant] = f"{variant} ({short[cluster[0]]})"
    return names


def _agree(first: Folder, ours: pd.DataFrame, second: Folder, theirs: pd.DataFrame) -> bool:
    """Whether two folders' runs of a variant differ in nothing but seeds and swept values."""
    axes = _axes(first, ours)
    if axes != _axes(second, theirs):
        return False
    shared = ours.merge(theirs, on=["seed", *axes])
    if (shared["run_id_x"] != shared["run_id_y"]).any():
        return False
    if len(shared):
        return True
    return bool(_fingerprints(first, ours, axes) & _fingerprints(second, theirs, axes))


def _fingerprints(folder: Folder, runs: pd.DataFrame, axes: Sequence[str]) -> set[str]:
    fingerprints = set()
    for run_id in runs["run_id"]:
        if settings := folder.settings(run_id):
            fixed = {key: settings[key] for key in settings.keys() - {"seed", *axes}}
            # Synthetic data follows from the settings, and its checksum may follow the seed.
            if settings.get("data.source", "synthetic") != "synthetic":
                fixed["data.source"] = folder.record(run_id).get("data_checksum")
            fingerprints.add(json.dumps([folder.version, fixed], sort_keys=True, default=str))
    return fingerprints
