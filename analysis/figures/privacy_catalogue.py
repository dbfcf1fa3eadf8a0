"""Which figures of attacks, defences and sketches fit some results, and how to read each."""

from collections.abc import Iterator, Sequence
from functools import partial

from analysis.figures import attacks, sketches, tradeoffs
from analysis.figures.canvas import Panel
from analysis.figures.plates import (
    MOST_PANELS,
    Plate,
    group_label,
    groups_with,
    headed,
    panel,
    plate,
)
from analysis.figures.series import MOST_SERIES, data_keys, joined, panels_of, split, with_mechanism
from analysis.leakage import JUDGES, best_attacks, compares_defences, observed, strength_keys
from analysis.metrics import (
    attack_metrics,
    headline_attacks,
    leading_metrics,
    measured,
    run_metrics,
)
from analysis.results import Results


def attack_plates(results: Results) -> Iterator[Plate]:
    names = attack_metrics(results, "updates")
    if not names:
        return
    attacked = results.of_groups(results.groups.index[results.groups["position"] != ""])
    poster = ("pca.success_rate", "membership.precision", "dcor.dcor")
    for number, (title, part) in enumerate(split(attacked, data_keys(results)), start=1):
        own = attack_metrics(part, "updates")
        leading = leading_metrics(own)
        room = MOST_PANELS - len(leading)
        extras = [name for name in poster if name in own and name not in leading][: max(room, 0)]
        shown = sorted(leading + extras, key=own.index)
        if len(part.groups) <= MOST_SERIES:
            labels = [part.grid.label(row) for _, row in part.groups.iterrows()]
            yield from plate(
                "attacks" + (f"-{title}" if number > 1 else ""),
                f"Attacks by variant: {title}",
                "A longer bar leaks more, but only its length past the diamond is a leak: the "
                "diamond is the same score against clients who did not contribute. Unattributed "
                "attacks recover profiles without learning whose they are.",
                [panel("", attacks.attack_bars, part, metric=name) for name in shown],
                columns=4 if len(shown) > 9 else None,
                size=(1.9, 0.85 + (0.22 if max(map(len, labels)) <= 36 else 0.3) * len(labels)),
                label_width=0.2 + 0.065 * min(36, max(map(len, labels))),
                heading=title,
            )


def leakage_plates(results: Results, x: str) -> Iterator[Plate]:
    # A large sweep of defences has a figure of its own, and these would be thickets.
    if (results.groups["position"] != "").sum() > MOST_SERIES and compares_defences(results):
        return
    figures: dict[str, list[Panel]] = {"cost": [], "quality": [], "training": [], "members": []}
    metrics = headline_attacks(results)[:3]
    attacked = results.groups.index[results.groups["position"] != ""]
    for title, part in panels_of(results, attacked, "position"):
        for metric in (name for name in metrics if name in attack_metrics(part)):
            scores = observed(part, metric)
            draw = partial(panel, title, results=part, metric=metric)
            if x in run_metrics(part) and measured(part, metric)["group"].nunique() > 1:
                figures["cost"].append(draw(tradeoffs.leakage_against_cost, x=x))
            if scores.dropna(subset="hr10")["group"].nunique() > 1:
                figures["quality"].append(draw(tradeoffs.leakage_against_quality))
            if scores["round"].nunique() > 1:
                figures["training"].append(draw(attacks.leakage_over_training))
            if scores["members"].nunique() > 1:
                figures["members"].append(draw(attacks.leakage_by_members))

    front = "The grey front joins the settings that no other beats on both counts."
    controls = "Controls are dotted, or one grey strip."
    captions = {
        "cost": ("Leakage against cost", f"Bottom left leaks least for the least cost. {front}"),
        "quality": (
            "Leakage against quality when observed",
            f"Bottom right leaks least from the best model. {front}",
        ),
        "training": (
            "Leakage over the course of training",
            f"Scores by the round in which the update was seen. {controls}",
        ),
        "members": (
            "Leakage by the number of members",
            "Scores by how many clients trained in the observed update: a falling line means "
            f"that company hides a client from this attack. {controls}",
        ),
    }
    for name, panels in figures.items():
        yield from headed(f"leakage-{name}", *captions[name], panels)


def exposure_plates(results: Results) -> Iterator[Plate]:
    parts = panels_of(results, groups_with(results, "exposure"), "position")
    yield from plate(
        "exposure",
        "Clients seen alone",
        "The share of clients that the attacker has so far seen as the only member of an "
        "update, over all its observations. One such sighting can be enough.",
        [panel(title, attacks.exposure, part) for title, part in parts],
    )
    kept = results.details("examples").drop_duplicates(["run_id", "members"])
    kept = kept.merge(results.finished[["run_id", "group", "dataset"]], on="run_id")
    kept = kept[kept["dataset"].isin(kept["dataset"].iloc[:1])]
    # One member, and the company nearest to five: enough to see the cloud, few enough to colour.
    several = kept[kept["members"] > kept["members"].min()]
    chosen = [
        *kept["members"].nsmallest(1).index,
        *(several["members"] - 5).abs().nsmallest(1).index,
    ]
    yield from plate(
        "update-items",
        "The items of an update",
        "Each dot is an item's row of an observed update. One member's items lie along the "
        "principal axis, rated on one side and not rated on the other; several members point "
        "in several directions, and no one axis separates them.",
        [
            panel(
                f"{group_label(results, group)}: {members} member{'s' * (members != 1)}",
                attacks.update_items,
                results,
                run_id=run_id,
                members=members,
            )
            for run_id, group, members in kept.loc[
                chosen, ["run_id", "group", "members"]
            ].to_numpy()
        ],
    )


def defence_plates(results: Results) -> Iterator[Plate]:
    if not compares_defences(results) or "hr10" not in run_metrics(results):
        return
    judges = {judge: set(best_attacks(results, metric).index) for judge, metric in JUDGES.items()}
    strengths = strength_keys(results)
    yield from plate(
        "defences",
        "What defences cost",
        "Top left is best: a good model that leaks little. Each setting is judged by the attack "
        "that does best against it, and a defence works only if it reaches the vertical line in "
        "both panels. Numbers are swept strengths; the grey front joins the unbeaten settings.",
        [
            panel(title, tradeoffs.defence_tradeoff, part, judge=judge)
            for title, part in panels_of(
                results, set().union(*judges.values()), "position", along=strengths
            )
            for judge, having in judges.items()
            if having.intersection(part.groups.index)
        ],
        columns=2,
        size=(3.9, 3.1),
    )


def _sketch_title(results: Results, without: Sequence[str] = ()) -> str:
    row = results.groups.iloc[0]
    label = results.grid.label(row, [key for key in results.grid.axes if key not in without])
    return joined(row["dataset"], with_mechanism(label, row["sketch_mechanism"]))


def sketch_plates(results: Results) -> Iterator[Plate]:
    known = run_metrics(results) + attack_metrics(results)
    runs = results.finished.dropna(subset="sketch_epsilon")
    along = [sketches.EPSILON]
    decoded = best_attacks(results, "cosine").index.intersection(runs["group"])
    others = [key for key in results.grid.axes if key not in (*along, *data_keys(results))]
    families = panels_of(results, decoded, "variant", *others, along=along)
    yield from plate(
        "sketch-cosine",
        "Profiles decoded from sketches",
        "The cosine between the true and the decoded profile: 1 is the whole profile. A decoder "
        "gains from the sketch only as far as it stands above popularity.",
        [
            panel(_sketch_title(part, along), sketches.decoding_against_epsilon, part)
            for _, part in families
        ],
    )
    ranked = []
    for _, family in families:
        own = runs[runs["group"].isin(groups_with(family, "ranks"))].sort_values("sketch_epsilon")
        groups = list(own.drop_duplicates("group")["group"])
        # Between the ends of the sweep, where decoders differ most.
        ranked += groups if len(groups) <= 3 else [groups[len(groups) * k // 4] for k in (1, 2, 3)]
    yield from plate(
        "sketch-ranks",
        "Precision by rank",
        "The mean of precision at ranks 1 to R: how safely the attacker can name R of a user's "
        "items. Up to three values of epsilon are shown for each mechanism.",
        [
            panel(_sketch_title(part), sketches.precision_by_rank, part)
            for part in (results.of_groups([group]) for group in ranked)
        ],
    )
    if runs["sketch_epsilon"].nunique() < 2:
        return
    parts = panels_of(results, runs["group"], along=along)
    yield from plate(
        "sketch-tradeoff",
        "Privacy against utility",
        "Top right is best: the most similar profile is found, and the profile is not decoded. "
        "Each line follows a mechanism as epsilon grows.",
        [
            panel(title, sketches.privacy_against_utility, part, decoder=decoder)
            for title, part in parts
            if "sketch_recall10" in run_metrics(part) and len(best_attacks(part, "cosine"))
            for decoder in ("joint", None)
            if decoder is None or "joint.cosine" in attack_metrics(part)
        ],
        columns=2,
    )
    theory = {"bits": "bits_joint", "error_bound": "error_bound_joint", "cosine": "single.cosine"}
    yield from plate(
        "sketch-theory",
        "Theory beside measurement",
        "The information that a sketch holds about each item, the least chance of a wrong item "
        "that follows from it, and what the two decoders scored. The bound ignores priors, so it "
        "promises nothing against a decoder that has one.",
        [
            panel(
                joined(title, "measured" if quantity == "cosine" else "theory"),
                sketches.sketch_theory,
                part,
                quantity=quantity,
            )
            for title, part in parts
            if "bits_joint" in known
            for quantity, metric in theory.items()
            if metric in run_metrics(part) + attack_metrics(part)
        ],
    )
