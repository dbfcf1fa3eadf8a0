"""The graph that tokens walk on."""

import numpy as np
from scipy.sparse import csr_array

from simulator.common.arrays import Ints
from simulator.common.errors import InputError, warn
from simulator.network import generators
from simulator.network.config import GraphConfig
from simulator.network.neighbours import ArrayGraph, CompleteGraph, EveryoneElse, Neighbours

# Up to these, networkx builds a graph in about a second, and lists are quicker to walk on.
_MOST_ORDINARY_EDGES, _HIGHEST_ORDINARY_DEGREE = 100_000, 100


def build_graph(
    config: GraphConfig, clients: int, rng: np.random.Generator, edges: Ints | None = None
) -> Neighbours:
    """A graph in which every client has a neighbour. A kind without a generator starts regular."""
    check_has_peers(clients)
    if config.kind == "file":
        assert edges is not None
        labels = np.arange(clients)
    elif config.kind == "complete" or _degree_fills_graph(config, clients):
        return CompleteGraph(clients)
    else:
        edges = _generate(config, clients, int(rng.integers(2**32)))
        # Generators put hubs first and ring neighbours side by side, and ids are often no accident.
        labels = rng.permutation(clients)
    edges = labels.astype(np.int32)[_with_isolated_linked(edges, clients, rng)]
    ends = edges.ravel(), edges[:, ::-1].ravel()
    adjacency = csr_array((np.ones(edges.size, np.bool_), ends), (clients, clients))
    _warn_of_components(adjacency)
    graph = ArrayGraph(adjacency)
    if len(edges) > _MOST_ORDINARY_EDGES:
        return graph
    numbers = list(range(clients))  # one object for each, and not one for each end of an edge
    return [[numbers[other] for other in others] for others in graph]


def check_has_peers(clients: int) -> None:
    if clients < 2:
        raise InputError("The data has one user, and a graph needs two. fl needs no graph.")


def nearest_peers_graph(nearest: Neighbours, fallback: Neighbours) -> Neighbours:
    """Link each client to its `nearest`, and join the parts by the fewest `fallback` links."""
    import networkx as nx

    graph = nx.from_dict_of_lists(dict(enumerate(nearest)))
    parts = nx.utils.UnionFind(graph)
    for component in nx.connected_components(graph):
        parts.union(*component)
    for client, others in enumerate(fallback):
        for other in others:
            if parts[client] != parts[other]:
                parts.union(client, other)
                graph.add_edge(client, other)
    # A starting graph of low degree may itself be in parts.
    first, *rest = sorted(min(part) for part in parts.to_sets())
    graph.add_edges_from((first, other) for other in rest)
    return [sorted(graph[client]) for client in range(len(nearest))]


def _degree_fills_graph(config: GraphConfig, clients: int) -> bool:
    if config.kind == "ring" or config.degree < clients - 1:
        return False
    if config.degree >= clients:
        warn(
            f"graph.degree = {config.degree} needs more than the {clients} clients that there are, "
            "so every client is linked to every other."
        )
    return True


def _generate(config: GraphConfig, clients: int, seed: int) -> Ints:
    kind, degree = config.kind, config.degree
    if kind == "ring":
        return generators.ring_lattice(clients, 2)
    is_regular = kind not in ("erdos-renyi", "small-world", "scale-free")
    if degree % 2 and kind != "erdos-renyi" and (clients % 2 or not is_regular):
        warn(
            f"No {kind} graph of {clients} clients has the odd degree {degree}, "
            f"so {degree + 1} is used."
        )
        degree += 1
    is_ordinary = (
        degree <= _HIGHEST_ORDINARY_DEGREE and clients * degree <= 2 * _MOST_ORDINARY_EDGES
    )
    generate = _by_networkx if is_ordinary else _by_arrays
    return generate(kind, clients, degree, config.rewiring, seed)


def _by_networkx(kind: str, clients: int, degree: int, rewiring: float, seed: int) -> Ints:
    import networkx as nx

    if kind == "erdos-renyi":
        graph = nx.fast_gnp_random_graph(clients, degree / (clients - 1), seed)
    elif kind == "small-world":
        graph = nx.watts_strogatz_graph(clients, degree, rewiring, seed)
    elif kind == "scale-free":
        graph = nx.barabasi_albert_graph(clients, degree // 2, seed)
    elif 2 * degree > clients:  # the generator all but never finishes a dense graph
        graph = nx.complement(nx.random_regular_graph(clients - 1 - degree, clients, seed))
    else:
        graph = nx.random_regular_graph(degree, clients, seed)
    return np.array(graph.edges, np.int64).reshape(-1, 2)


def _by_arrays(kind: str, clients: int, degree: int, rewiring: float, seed: int) -> Ints:
    rng = np.random.default_rng(seed)
    if kind == "erdos-renyi":
        return generators.erdos_renyi(clients, degree / (clients - 1), rng)
    if kind == "small-world":
        return generators.small_world(clients, degree, rewiring, rng)
    if kind == "scale-free":
        return generators.scale_free(clients, degree // 2, rng)
    return generators.regular(clients, degree, rng)


def _with_isolated_linked(edges: Ints, clients: int, rng: np.random.Generator) -> Ints:
    isolated = np.flatnonzero(np.bincount(edges.ravel(), minlength=clients) == 0).tolist()
    if not isolated:
        return edges
    warn(
        f"{len(isolated)} of {clients} clients have no neighbour in the graph, "
        "so each is linked to one random client."
    )
    links = [(one, EveryoneElse(one, clients)[int(rng.integers(clients - 1))]) for one in isolated]
    return np.concatenate([edges, links])


def _warn_of_components(adjacency: csr_array) -> None:
    from scipy.sparse.csgraph import connected_components

    sizes = np.bincount(connected_components(adjacency, connection="strong")[1])
    if len(sizes) > 1:
        warn(
            f"The graph is not connected: it has {len(sizes)} parts, and "
            f"{sizes.sum() - sizes.max()} of {sizes.sum()} clients are outside the largest. A walk "
            "stays in the part where it starts."
        )
