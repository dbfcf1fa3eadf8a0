"""From the [data] table to a data set."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from simulator.common.errors import InputError, warn
from simulator.common.randomness import Streams
from simulator.data.config import SYNTHETIC, DataConfig
from simulator.data.dataset import Dataset, HeldOut
from simulator.data.filters import Dropped, apply_filters
from simulator.data.interactions import Interactions
from simulator.data.synthetic import generate

if TYPE_CHECKING:
    from simulator.data.sources import Reading


@dataclass(frozen=True)
class Loaded:
    """A data set with the stages that led to it."""

    dataset: Dataset
    unfiltered: Interactions
    dropped: list[Dropped]
    reading: "Reading | None"


def load_dataset(
    config: DataConfig, seed: int, table: object | None = None, negatives: str | None = None
) -> Dataset:
    """`table` is a DataFrame or sparse matrix in place of the source. `negatives` is a path."""
    return load(config, seed, table, negatives).dataset


def load(
    config: DataConfig, seed: int, table: object | None = None, negatives: str | None = None
) -> Loaded:
    if table is None and config.source == SYNTHETIC:
        if config.hold_out == "last-row":
            raise InputError('data.hold_out = "last-row" needs a file, but the data is synthetic.')
        if config.test_source or negatives:
            key = "data.test_source" if config.test_source else "evaluation.negatives_source"
            raise InputError(
                f"Synthetic data changes with the seed, so {key} cannot belong to it. Set "
                "data.source too."
            )
        rng = Streams(seed).numpy("data")
        unfiltered = generate(config.users, config.items, config.mean_profile, rng)
        reading, how, notes = None, "", []
    else:
        # The readers need pandas and Arrow, which a synthetic run can do without.
        from simulator.data.sources import read_source

        reading = read_source(config, table)
        unfiltered, notes = reading.pairs, list(reading.notes)
        columns = ", ".join(f"{role} = {column}" for role, column in reading.columns.items())
        how = f"read as {reading.form}: {columns}"
    doubts = reading.doubts if reading else {}
    if config.min_rating is not None and "rating" in doubts:
        raise InputError(doubts["rating"])
    name = "table" if table is not None else Path(config.source).name
    _warn_of_negative_feedback(unfiltered, config, name)
    pairs, dropped = apply_filters(unfiltered, config)
    notes += map(str, dropped)
    held_out = None
    if reading and (config.test_source or negatives):
        pairs, held_out, left_out = _hold_out_given(pairs, config, reading, negatives)
        notes += left_out
    dataset = Dataset(
        **vars(pairs), name=name, held_out=held_out, reading=how, notes=tuple(notes), doubts=doubts
    )
    if held_out is None:
        dataset.require("time")
    return Loaded(dataset, unfiltered, dropped, reading)


def _hold_out_given(
    pairs: Interactions, config: DataConfig, reading: "Reading", negatives: str | None
) -> tuple[Interactions, HeldOut, list[str]]:
    """The test pairs are those of the test file, or else those that the negatives are for."""
    from simulator.data.held_out import attach, read_test_file
    from simulator.data.negatives import attach_negatives, read_negatives

    given = read_negatives(negatives, bool(config.test_source)) if negatives else None
    if config.test_source:
        test, on_reading = read_test_file(config.test_source, config, reading)
        pairs, held_out, notes = attach(pairs, test, config, config.test_source)
        notes = [f"test file: {note}" for note in on_reading] + notes
    else:
        assert given is not None
        pairs, held_out, notes = attach(pairs, given.pairs, config, given.source.label)
    if given:
        pairs, held_out = attach_negatives(pairs, held_out, given, config)
    return pairs, held_out, notes


def _warn_of_negative_feedback(pairs: Interactions, config: DataConfig, name: str) -> None:
    ratings = pairs.ratings
    if ratings is None or config.min_rating is not None or ratings.max() != 1:
        return
    if ratings.min() < 1 and np.isin(ratings, (-1, 0, 1)).all():
        warn(
            f"{name}: {int((ratings < 1).sum()):,} rows are rated 0 or -1, and count as "
            "interactions like the rest. If they mean no or dislike, set data.min_rating = 1."
        )
