"""Reads a social graph: by networkx or SciPy, or as a table of edges."""

import io
import re
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.sparse import coo_array

from simulator.common.arrays import Ints
from simulator.data.interactions import Ids, pair_keys
from simulator.data.named import NAMED_SETS, fetch_graph
from simulator.data.reading.delimited import list_rows
from simulator.data.reading.files import read_bytes, to_utf8
from simulator.data.reading.formats import is_binary, parse_table
from simulator.data.reading.frames import load_matrix
from simulator.data.reading.ids import match_clients
from simulator.data.reading.layout import data_columns
from simulator.data.reading.names import EDGE_ROLES, ENDPOINT, RATING, TIME, is_known, plain
from simulator.data.reading.table import CellTable, Column, DataFile, some_of

_WANTED = (
    "graph.source needs one edge a row, as in 7,42, best under the names 'source' and 'target'. If "
    "each line holds a user and then its neighbours, end the file's name in .adjlist."
)
_GML = re.compile(rb'\s*(?:(?:#.*|\w+ +(?:".*"|[\d.]+))\s+)*+graph\s*\[')
_NODE_COUNT = re.compile(rb"\A((?:\s*[#%].*\n)*+\s*)\d+[ \t,;]*(?=\n)")
_ATTRIBUTES = re.compile(rb"(?m)^([^\s{\[]+[ \t,;][^\s{]+)[ \t,;]\{.*\} *$")


def read_edges(name: str, user_ids: Ids) -> Ints:
    """Distinct undirected edges between clients, as sorted rows of (lower, higher) index.

    `name` is a path, or the name of a set that comes with a graph.
    """
    path = str(fetch_graph(name)) if name in NAMED_SETS else name
    source = DataFile(path, EDGE_ROLES, _WANTED, users=set(user_ids))
    ends = np.sort(match_clients(_read_ends(source), user_ids, "edge"), axis=1)
    ends = ends[(ends[:, 0] >= 0) & (ends[:, 0] != ends[:, 1])]
    if not len(ends):
        raise source.error("no edge joins two different users of the data.")
    keys = np.unique(pair_keys(ends[:, 0], ends[:, 1], len(user_ids)))
    return np.column_stack(np.divmod(keys, len(user_ids))).astype(np.int32)


def _read_ends(source: DataFile) -> list[Column]:
    """The two columns that hold the ends of the edges."""
    data, _ = read_bytes(source)
    if not is_binary(data):
        data, source = to_utf8(data, source)
    if matrix := load_matrix(data, source):
        return _from_matrix(*matrix, source)
    if is_binary(data):
        return _from_table(parse_table(data, source))
    if re.match(rb"\s*<", data) and b"<graphml" in data[:10_000]:
        return _from_markup("GraphML", data, source)
    if _GML.match(data):
        return _from_markup("GML", data, source)
    # Neither networkx's attributes nor a first line that counts the nodes adds an edge.
    data = _NODE_COUNT.sub(rb"\1", _ATTRIBUTES.sub(rb"\1", data) if b"{" in data else data)
    if ".adjlist" in Path(source.label).name.lower() or _is_adjacency_list(data, source):
        lists = (row.cells for row in list_rows(data, source))
        return _columns(((node, other) for node, *others in lists for other in others), source)
    return _from_table(parse_table(data, source))


def _is_adjacency_list(data: bytes, source: DataFile) -> bool:
    """Whether each node starts one line, and the lines have many lengths or mirror each other."""
    lists: dict[str, list[str]] = {}
    for _, (node, *others) in list_rows(data, source):
        if node in lists:
            return False
        lists[node] = others
    arcs = {(node, other) for node, others in lists.items() for other in others}
    lengths = set(map(len, lists.values()))
    is_mutual = bool(arcs) and arcs == {(other, node) for node, other in arcs if node != other}
    return is_mutual or (len(lengths) > 2 and all(other in source.users for _, other in arcs))


def _from_table(table: CellTable) -> list[Column]:
    source, columns = table.source, data_columns(table)
    # A bare `id` numbers the edges, as in Gephi's tables.
    named = [c for c in columns if ENDPOINT.match(c.name) and plain(c.name) != "id"]
    if len(named) == 2:
        return named
    others = [column for column in columns if not is_known(column.name, (RATING, TIME))]
    # Where all have the same number of neighbours, an adjacency list looks like a table.
    may_be_lists = (
        len(others) > 2
        and len(others[0].distinct()[0]) == len(table)
        and len(set(others[2].sample)) > 1
        and all(cell in source.users for column in others[2:] for cell in column.sample)
    )
    if not 2 <= len(others) <= (2 if table.has_header else 4) or may_be_lists:
        problem = f"it is not clear which of {some_of(table.columns)} are the ends of an edge."
        raise source.error(f"{problem} {_WANTED}")
    first, second = others[:2]
    if not table.has_header and len(table) > 3 and second.text(0) == str(len(table) - 1):
        nodes = {cell for column in (first, second) for cell in column.values[1:].to_pylist()}
        if first.text(0) == str(len(nodes)):
            problem = "this row counts the nodes and the edges. Remove it, or add a header."
            raise source.error(problem, table.place(0))
    return [first, second]


def _from_markup(kind: str, text: bytes, source: DataFile) -> list[Column]:
    import networkx as nx

    try:
        with warnings.catch_warnings(action="ignore"):  # About attributes, which are not used.
            if kind == "GML":
                # Declared as a multigraph, because networkx otherwise refuses a repeated edge.
                text = _GML.sub(rb"\g<0> multigraph 1 ", text, count=1)
                graph = nx.parse_gml(text.decode(), label=None)
            else:
                graph = nx.read_graphml(io.StringIO(text.decode().lstrip()))
    except Exception as error:  # networkx passes on whatever its parsers raise.
        raise source.error(f"this cannot be read as {kind} ({error}).") from error
    # Programs differ in where they put a node's name. The format's own place wins a tie.
    namings = []
    for key in ("label", "name", "id") if kind == "GML" else ("id", "label", "name"):
        names = (
            {node: node for node in graph} if key == "id" else nx.get_node_attributes(graph, key)
        )
        if len(names) == len(graph):
            namings.append(names)
    names = max(namings, key=lambda names: sum(str(one) in source.users for one in names.values()))
    return _columns(((names[a], names[b]) for a, b in graph.edges()), source)


def _from_matrix(matrix: coo_array, first: int, source: DataFile) -> list[Column]:
    size, width = matrix.shape
    if size != width:
        raise source.error(f"a graph's matrix is square, but this is {size:,} by {width:,}.")
    # Only the first and the last row tell whether the data numbers its users from 0 or from 1.
    fits = ("0" in source.users, str(size) in source.users)
    if fits[1 - first] and not fits[first]:
        if len(source.users) != size:
            raise source.error(
                f"its rows count from {first}, but the users of the data seem to count from "
                f"{1 - first}. Give graph.source a row for each user, or an edge list."
            )
        first = 1 - first
    rows, columns = matrix.nonzero()
    return _columns(zip(rows + first, columns + first, strict=True), source)


def _columns(edges: Iterable[tuple[object, object]], source: DataFile) -> list[Column]:
    sides = [pa.chunked_array([list(map(str, side))]) for side in zip(*edges, strict=True)]
    if not sides:
        raise source.error("there are no edges in it.")
    return CellTable(source, sides, ["source", "target"], lambda row: f"edge {row + 1}", ()).columns
