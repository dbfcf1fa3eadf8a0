"""From the [data] table to a data set."""

from pathlib import Path

import numpy as np
import pandas as pd

from simulator.data.config import SYNTHETIC, DataConfig
from simulator.data.dataset import Dataset
from simulator.data.interactions import Interactions
from simulator.data.named import NAMED_SETS, fetch
from simulator.data.synthetic import generate
from simulator.randomness import Streams


def load_dataset(config: DataConfig, seed: int, table: object | None = None) -> Dataset:
    if config.source == SYNTHETIC:
        rng = Streams(seed).numpy("data")
        pairs = generate(config.users, config.items, config.mean_profile, rng)
    else:
        pairs = _read(fetch(config.source) if config.source in NAMED_SETS else Path(config.source))
    return Dataset(**vars(pairs), name=Path(config.source).name)


def _read(path: Path) -> Interactions:
    frame = pd.read_csv(path, sep=r"::|[,;\s]+", engine="python", header=None, dtype=str)
    if not frame.iloc[0, 0].isdigit():
        frame = frame[1:]
    ids = [np.array(sorted(set(frame[c]), key=lambda s: (len(s), s)), object) for c in (0, 1)]
    users, items = (pd.Index(ids[c]).get_indexer(frame[c]).astype(np.int32) for c in (0, 1))
    ratings = frame[2].to_numpy(np.float32) if 2 in frame else None
    times = frame[3].to_numpy(np.float64) if 3 in frame else None
    return Interactions(ids[0], ids[1], users, items, ratings, times).distinct()
