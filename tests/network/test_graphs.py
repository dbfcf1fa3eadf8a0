import networkx as nx
import numpy as np
import pytest

from simulator import InputError, InputWarning
from simulator.network.config import GraphConfig
from simulator.network.graphs import build_graph, nearest_peers_graph

KINDS = ["regular", "complete", "ring", "small-world", "scale-free", "erdos-renyi"]


def graph(clients, edges=None, **keys):
    return build_graph(GraphConfig(**keys), clients, np.random.default_rng(0), edges)


def degrees(neighbours):
    return [len(others) for others in neighbours]


@pytest.mark.filterwarnings("ignore::simulator.InputWarning")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("clients", [2, 3, 9, 30])
@pytest.mark.parametrize("degree", [1, 3, 7, 26])
def test_any_size_gives_a_simple_undirected_graph_without_loners(kind, clients, degree):
    neighbours = graph(clients, kind=kind, degree=degree)
    assert len(neighbours) == clients
    for client, others in enumerate(neighbours):
        assert list(others) == sorted(set(others) - {client}) != []
        assert all(client in neighbours[other] for other in others)


@pytest.mark.parametrize("kind", ["regular", "small-world", "scale-free", "erdos-renyi"])
def test_the_mean_degree_is_the_one_asked_for(kind):
    assert np.mean(degrees(graph(500, kind=kind, degree=12))) == pytest.approx(12, rel=0.05)


def test_the_complete_graph_is_not_stored():
    neighbours = graph(200_000, kind="complete")  # 2e10 edges
    assert (len(neighbours[7]), neighbours[7][6], neighbours[7][7]) == (199_999, 6, 8)


def test_sizes_that_do_not_fit_are_changed_with_a_warning():
    with pytest.warns(InputWarning, match="odd degree 3, so 4 is used"):
        assert set(degrees(graph(11, degree=3))) == {4}
    with pytest.warns(InputWarning, match="every client is linked to every other"):
        assert set(degrees(graph(5, degree=20))) == {4}
    with pytest.raises(InputError, match="one user"):
        graph(1)


def test_a_file_keeps_its_edges_and_warns_of_loners_and_parts():
    with pytest.warns(InputWarning) as caught:
        neighbours = graph(5, np.array([[0, 1], [2, 3]]), kind="file", source="x")
    assert 1 in neighbours[0]
    assert 3 in neighbours[2]
    assert len(neighbours[4]) == 1
    assert "1 of 5 clients have no neighbour" in str(caught[0].message)
    assert "2 parts" in str(caught[1].message)


@pytest.mark.parametrize("fallback", [[[1], [0, 2], [1, 3], [2, 4], [3]], [[]] * 5])
def test_the_graph_of_nearest_peers_is_joined_by_the_fewest_links(fallback):
    joined = nx.from_dict_of_lists(
        dict(enumerate(nearest_peers_graph([[1], [], [3], [2], []], fallback)))
    )
    assert nx.is_tree(joined)
    assert joined.has_edge(0, 1)
    assert joined.has_edge(2, 3)
