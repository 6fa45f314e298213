import io
import shutil
import subprocess
from itertools import combinations
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest

from lagwise.show.graph import Graph, to_dot, to_graphml
from lagwise.show.layout import BOX_HEIGHT, lay_out
from lagwise.text import short_names, visible


@pytest.fixture
def chain(make_result, awkward):
    links = [(k, k + 1, k + 1, -1) for k in range(len(awkward) - 2)]
    return make_result(awkward, [*links, (1, 0, np.nan, np.nan)])


def test_networkx_reads_the_graphml(chain, awkward):
    graph = nx.read_graphml(io.BytesIO(to_graphml(chain).encode()))
    # XML cannot hold this one character in any way.
    assert list(graph) == [str(name).replace("\x01", "\\x01") for name in awkward]
    assert graph.number_of_edges() == len(chain.links)
    for first, second in ((0, 1), (1, 0)):
        edge = awkward[first], awkward[second]
        assert graph.edges[edge] == chain.to_networkx().edges[edge]


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is absent")
def test_graphviz_draws_each_name_as_it_is(chain, awkward):
    drawn = subprocess.run(["dot", "-Tsvg"], input=to_dot(chain).encode(), capture_output=True)
    groups = ElementTree.fromstring(drawn.stdout).findall(".//{*}g")
    labels = [group.findtext("{*}text") for group in groups if group.get("class") == "node"]
    assert sorted(labels) == sorted(map(visible, awkward))
    assert sum(group.get("class") == "edge" for group in groups) == len(chain.links)


def test_graph_files_hold_undirected_links_and_hidden_drivers(river):
    graph = nx.read_graphml(io.BytesIO(to_graphml(river).encode()))
    assert [name for name, hidden in graph.nodes(data="hidden") if hidden] == ["hidden 1"]
    assert {(a, b): status for a, b, status in graph.edges(data="status")} == {
        **dict.fromkeys([("rain", "spring"), ("spring", "river")], "direct"),
        **dict.fromkeys([("river", "river mouth"), ("river mouth", "river")], "undirected"),
        **dict.fromkeys([("hidden 1", "rain"), ("hidden 1", "tide")], "hidden"),
    }
    edges = {line.split(" [")[0].strip(): line for line in to_dot(river).splitlines()}
    assert 'style=dashed, label="lag 0"' in edges['"spring" -> "river"']
    assert "dir=none" in edges['"river" -> "river mouth"']
    assert "style" not in edges['"rain" -> "spring"']
    assert "ellipse" in edges['"hidden 1"']


@pytest.mark.parametrize("size", [2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 13, 120])
@pytest.mark.parametrize("stem", ["", "W" * 60])
def test_boxes_never_overlap_and_arrows_run_from_cause_to_effect(make_result, size, stem):
    ends = [(a, b) for a in range(size) for b in range(size) if a != b][:400]
    result = make_result([f"{stem}{k}" for k in range(size)], [(*end, 1, 1) for end in ends])
    drawing = lay_out(Graph.of(result))
    place = {node.name: np.array([node.x, node.y]) for node in drawing.nodes}
    assert len(drawing.arrows) == len(ends)
    for arrow in drawing.arrows:
        cause, effect = (place[result.names[end]] for end in ends[arrow.row])
        assert (arrow.head[0] - arrow.curve[0]) @ (effect - cause) > 0
    for a, b in combinations(drawing.nodes if drawing.boxed else [], 2):
        assert abs(a.x - b.x) > (a.width + b.width) / 2 or abs(a.y - b.y) > BOX_HEIGHT


def test_a_shuffled_cycle_is_drawn_as_a_ring(make_result):
    cycle = np.random.default_rng(0).permutation(30)
    result = make_result(
        list(range(30)), [(a, b, 1, 1) for a, b in np.c_[cycle, np.roll(cycle, 1)]]
    )
    order = [node.name for node in lay_out(Graph.of(result)).nodes]
    assert {(order.index(a) - order.index(b)) % 30 for a, b in np.c_[cycle, np.roll(cycle, 1)]} in (
        {1},
        {29},
    )


def test_shortened_names_can_still_be_told_apart():
    names = [f"northern_plant_boiler_{k}_outlet_temperature" for k in "AB"] + ["x", "a\n", "a\\n"]
    short = short_names(names, 24)
    assert len(set(short)) == len(names)
    assert max(map(len, short)) <= 24
    assert ("_A_" in short[0], "_B_" in short[1], short[2]) == (True, True, "x")
