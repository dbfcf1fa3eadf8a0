"""The files that show attacks, defences and sketches."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from analysis.figures import leaks, learning, sketches
from analysis.figures.axes import axis_of
from analysis.figures.catalogue.panels import BASELINES, having, panel, panels_by, with_file
from analysis.figures.draw import draw_bars
from analysis.figures.page import FigureSpec, Panel
from analysis.figures.series import data_keys, lines_of, parts_of
from analysis.leakage import observed, unequal_quality
from analysis.metrics import (
    LEAK,
    RECOVERED,
    has_metric,
    of_kind,
    parse_name,
    questions,
    rivals,
    rows_of,
)
from analysis.results import Results
from analysis.statistics import (
    beside_unattacked,
    group_means,
    levelled_costs,
)

MOST_BARS = 40
_FRONT = "The grey front joins the settings that no other beats on both counts."


def of_active_attackers(results: Results) -> Iterator[FigureSpec]:
    promoted = beside_unattacked(results, "item_exposure10").index
    by_name = f"clients:{of_kind(LEAK, 'attributed')}"
    isolated = results.under_attack.difference(promoted).intersection(having(results, by_name))
    for name, title, groups, gain in (
        ("promotion", "Corrupt clients promote an item", promoted, "item_exposure10"),
        ("isolation", "Profiles that an active attacker gets by name", isolated, by_name),
    ):
        yield FigureSpec(
            f"malicious-{name}",
            title,
            "What the attacker gains, and the honest users' HitRatio@10. An attack that lowers it "
            "is easier to notice. A low gain does not show that no attack would do better.",
            [
                Panel(data, partial(_beside_unattacked, part, metric), len(part.groups))
                for data, part in results.of_groups(groups).split(data_keys(results))
                for metric in (gain, "hr10")
                if has_metric(part, metric)
            ],
            is_main=True,
        )


def of_defences(results: Results) -> Iterator[FigureSpec]:
    swept = learning.along_epsilon(results).index
    yield FigureSpec(
        "guarantees",
        "What a guarantee costs",
        "A smaller ε is a stronger guarantee. Each is the worst client's in the worst seed, and "
        "holds only against the attacker and the behaviour that it is given for.",
        [
            panel(title, learning.quality_against_epsilon, part)
            for title, part in results.split(data_keys(results))
            if len(swept.intersection(having(part, "hr10")))
        ],
        is_main=True,
    )
    keys, trained = leaks.strength_keys(results), results.of_groups(having(results, "hr10"))
    is_swept = results.groups.loc[results.groups["position"] != "", keys].nunique().gt(1).any()
    yield FigureSpec(
        "defences" if is_swept else "leakage-quality",
        "Leakage against quality",
        f"Bottom right leaks least from the best model. {_FRONT} {BASELINES}",
        [
            panel(title, leaks.leakage_against_quality, part, metric=question)
            for question in questions(trained)
            for title, part in parts_of(trained, having(trained, question), "attacker", along=keys)
            if len(part.groups) > 1
        ],
        is_main=bool(is_swept),
    )


def of_leaks(results: Results) -> Iterator[FigureSpec]:
    followed = results.of_groups(with_file(results, "progress"))
    yield FigureSpec(
        "victims-rounds",
        "What is known of named clients, by round",
        "The best attack's score after watching so many rounds, as a mean over all followed "
        f"victims, seen or not. {BASELINES}",
        [
            Panel(title, partial(leaks.score_by_round, part, metric=metric))
            for metric in (of_kind(one, "attributed") for one in questions(followed, "clients"))
            for title, part in parts_of(followed, _observed(followed, metric), "attacker")
        ],
        is_main=True,
    )
    attacked = results.of_groups(rivals(results).query("target != 'sketches'")["group"])
    yield FigureSpec(
        "attacks",
        "The best attack on each question",
        f"A longer bar leaks more, and the attack is named beside it. {BASELINES} A low score does "
        "not show safety.",
        [
            replace(panel(title, leaks.attack_bars, part, metric=question), bars=len(part.groups))
            for title, part in attacked.split(data_keys(results))
            for question in (questions(part) if len(part.groups) <= MOST_BARS else ())
        ],
        is_main=True,
    )


def of_leaks_in_detail(results: Results, cost: str) -> Iterator[FigureSpec]:
    def of_each(
        asked: list[str], draw: Callable[..., Axes], fits: Callable[..., object], **options: Any
    ) -> list[Panel]:
        return [
            panel(title, draw, part, metric=question, **options)
            for question in asked
            for title, part in parts_of(results, having(results, question), "attacker")
            if fits(part, question)
        ]

    yield FigureSpec(
        "leakage-cost",
        "Leakage against cost",
        f"Bottom left leaks least for the least cost. {_FRONT} {BASELINES}",
        of_each(
            questions(results),
            leaks.leakage_against_cost,
            lambda part, _: levelled_costs(part, cost).nunique() > 1,
            x=cost,
        ),
    )
    yield FigureSpec(
        "leakage-equal-quality",
        "Leakage at equal quality",
        "What leaks changes as the model learns, so compare lines only above the same HitRatio@10.",
        of_each(
            questions(results),
            leaks.leakage_at_equal_quality,
            lambda part, name: unequal_quality(part) and observed(part, name)["hr10"].notna().any(),
        ),
    )
    yield FigureSpec(
        "leakage-members",
        "Leakage by the number of members",
        "Scores on single updates, by how many clients trained in each. An attack that combines "
        f"rounds can recover more. {BASELINES}",
        of_each(
            questions(results, "updates"),
            leaks.leakage_by_members,
            lambda part, name: observed(part, name)["members"].nunique() > 1,
        ),
    )
    followed = rivals(results, RECOVERED, target="clients")["group"]
    followed = followed[followed.isin(with_file(results, "victims"))]
    yield FigureSpec(
        "victims-profile-size",
        "Named victims: leakage against profile size",
        "Large profiles are easier to guess from popularity too, so the leak is the height above "
        "that line.",
        panels_by(leaks.victims_by_profile_size, results, followed, "attacker"),
    )
    yield FigureSpec(
        "victims-spread",
        "Named victims: the spread over people",
        "A modest mean can hide victims whose profiles are recovered whole. A line that stays high "
        "on the right shows their share.",
        panels_by(leaks.victims_spread, results, followed, "attacker"),
    )


def of_sketches(results: Results) -> Iterator[FigureSpec]:
    along, decoded = [sketches.EPSILON], having(results, "sketches:best-attack.cosine")
    others = [key for key in results.grid.axes if key not in (*along, *data_keys(results))]
    settings = parts_of(results, decoded, "variant", *others, along=along)
    yield FigureSpec(
        "sketch-cosine",
        "Profiles decoded from sketches",
        f"The cosine between the true and the decoded profile: 1 is the whole profile. {BASELINES}",
        [panel(title, sketches.decoding_against_epsilon, part) for title, part in settings],
        is_main=True,
    )
    is_swept = rows_of(results, "sketch_epsilon")["value"].nunique() > 1
    sweeps = parts_of(results, having(results, "sketch_epsilon") if is_swept else [], along=along)
    yield FigureSpec(
        "sketch-tradeoff",
        "Privacy against utility",
        "Top right is best: the most similar profile is found, and the profile is not decoded. A "
        "client has its own clean profile to compare; a third party has only sketches.",
        [
            panel(title, sketches.privacy_against_utility, part, utility=utility)
            for title, part in sweeps
            for utility in ("sketch_recall10_own", "sketch_recall10")
            if has_metric(part, utility) and has_metric(part, "best-attack.cosine")
        ],
        is_main=True,
    )
    ranked = []
    for _, part in settings:
        groups = group_means(part.of_groups(with_file(part, "ranks")), "sketch_epsilon")
        order = list(groups.sort_values("mean").index)
        # Between the ends of the sweep, where decoders differ most.
        ranked += order if len(order) <= 3 else [order[len(order) * k // 4] for k in (1, 2, 3)]
    yield FigureSpec(
        "sketch-ranks",
        "Precision by rank",
        "The mean of precision at ranks 1 to R: how safely the attacker can name R items.",
        panels_by(
            sketches.precision_by_rank, results, ranked, "variant", *others, *results.grid.axes
        ),
    )
    yield FigureSpec(
        "sketch-theory",
        "Theory beside measurement",
        "The information that a sketch holds about each item, the least chance of a wrong item "
        "that follows, and what two decoders scored. The bound promises nothing against a prior.",
        [
            panel(title, sketches.sketch_theory, part, quantity=quantity)
            for title, part in sweeps
            for quantity, (name, _) in sketches.THEORY.items()
            if has_metric(part, "bits_joint") and has_metric(part, name.format("single"))
        ],
    )


def _beside_unattacked(results: Results, metric: str, ax: Axes) -> None:
    means, control = group_means(results, metric), "control"
    if not parse_name(metric).attack:
        means, control = beside_unattacked(results, metric), "without the attack"
    lines = lines_of(results, means.reindex(results.groups.index), leak=True)
    draw_bars(ax, lines, axis_of(results, metric, limits=(0, 1)), control)


def _observed(results: Results, metric: str) -> Collection[int]:
    return list(observed(results, metric)["group"].unique()) if has_metric(results, metric) else []
