"""Reads a social graph."""

from pathlib import Path

import numpy as np

from simulator.arrays import Ints
from simulator.data.clients import match_clients
from simulator.data.interactions import Ids, pair_keys
from simulator.data.named import NAMED_SETS, fetch_graph
from simulator.data.reading.layout import data_columns, listed
from simulator.data.reading.names import EDGE_ROLES, ENDPOINT, RATING, TIME, is_known, plain
from simulator.data.reading.reader import read_table
from simulator.data.reading.table import Column, Source, Table
from simulator.errors import warn

__all__ = ["read_edges"]


def read_edges(source: str, user_ids: Ids) -> Ints:
    """Distinct undirected edges between clients, as sorted rows of (lower, higher) index.

    `source` is a path, or the name of a set that comes with a graph.
    """
    path = fetch_graph(source) if source in NAMED_SETS else Path(source)
    table = read_table(path, Source(str(path), EDGE_ROLES, has_keys=False))
    ends = np.sort(match_clients(_endpoints(table), user_ids, "edge"), axis=1)
    ends = ends[(ends[:, 0] >= 0) & (ends[:, 0] != ends[:, 1])]
    if not len(ends):
        raise table.source.error("no edge joins two different users of the data.")
    keys = np.unique(pair_keys(ends[:, 0], ends[:, 1], len(user_ids)))
    return np.column_stack(np.divmod(keys, len(user_ids))).astype(np.int32)


def _endpoints(table: Table) -> list[Column]:
    columns = data_columns(table.columns)
    # A bare `id` numbers the edges, as in Gephi's tables.
    named = [c for c in columns if ENDPOINT.match(c.name) and plain(c.name) != "id"]
    if len(named) == 2:
        return named
    others = [column for column in columns if not is_known(column.name, (RATING, TIME))]
    is_square = table.names is None and len(others) > 4
    if len(named) > 2 or len(others) < 2 or is_square:
        raise table.source.error(
            f"it is not clear which columns hold the two ends of an edge. It has "
            f"{listed(table.columns)}. Give one edge a row, under the names 'source' and 'target'."
        )
    if table.names is not None and len(others) > 2:
        warn(
            f"{table.source.label}: going by position, read {listed(others[:2])} as the ends of "
            "an edge. To be sure, name them 'source' and 'target'."
        )
    return others[:2]
