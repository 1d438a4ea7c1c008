import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import pygraphviz
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trspn_dsl as trspn
from tests.report import clinic
from trspn_dsl import report
from trspn_dsl.report.routing import lanes

SVG = "{http://www.w3.org/2000/svg}"


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def arcs(svg):
    """Each arc into the later slice: its kind, and the names at its ends."""
    groups = [g for g in ElementTree.fromstring(svg).iter(f"{SVG}g") if "row" in g.get("class")]
    names = {g.findtext(f"{SVG}title"): g.findtext(f"{SVG}text") for g in groups}
    edges = [(g.get("class").split()[1], *g.findtext(f"{SVG}title").split("->")) for g in groups]
    return {
        (edge[0], names[edge[1]], names[edge[2]]) for edge in edges if edge[-1].endswith("_1") and edge[2:]
    }


def test_the_pictures_in_the_docs_are_current(specs):
    readme = (specs.parent / "README.md").read_text(encoding="utf-8")
    fever = readme.split('title="fever.dbn"\n')[1].split("```")[0]
    for name, model in {"fever": trspn.loads(fever), "tiger": trspn.load(specs / "tiger.dbn")}.items():
        kept = (specs.parent / "docs" / "images" / f"{name}.svg").read_bytes()
        drawn = report.network_graph(model).render("svg")
        assert (arcs(kept), texts(kept)) == (arcs(drawn), texts(drawn))
        # Its own ground keeps it legible on a dark page.
        assert next(ElementTree.fromstring(kept).iter(f"{SVG}polygon")).get("fill") == "white"


def test_the_tigers_network_has_the_arcs_of_its_spec(specs):
    assert arcs(report.network_graph(trspn.load(specs / "tiger.dbn")).render("svg")) == {
        ("temporal", "tiger", "tiger"),
        ("temporal", "act", "tiger"),
        ("temporal", "act", "heard"),
        ("synchronic", "tiger", "heard"),
        ("synchronic", "tiger", "payoff"),
        ("synchronic", "act", "payoff"),
    }


def test_a_large_network_has_every_arc_and_tells_roles_apart(specs):
    model = trspn.load(specs / "vsd_full.dbn")
    drawing = report.network_graph(model)
    found = arcs(drawing.render("svg"))
    for rule in model.network.later:
        for parent in rule.parents:
            kind = "synchronic" if parent.lag == "now" else "temporal"
            assert (kind, parent.variable, rule.children[0]) in found
    assert ("reveals", "echo", "echo_report") in found
    looks = {n.attr["label"]: (n.attr["shape"], n.attr["style"]) for n in pygraphviz.AGraph(drawing.dot())}
    assert len({looks[name] for name in ("size", "symp", "surg", "life")}) == 4


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12))))
def test_parents_that_share_a_lane_share_no_row(pairs):
    lane = lanes((tail, tail, head) for tail, head in pairs)
    rows = {owner: [row for pair in pairs if pair[0] == owner for row in pair] for owner in lane}
    for one, other in combinations(lane, 2):
        apart = max(rows[one]) < min(rows[other]) or max(rows[other]) < min(rows[one])
        assert apart or lane[one] != lane[other]


def test_a_small_rspn_is_drawn_node_by_node_and_a_large_one_in_layers(specs):
    small = texts(report.rspn_graph(trspn.load(specs / "tiger.dbn")).render("svg"))
    large = texts(report.rspn_graph(trspn.load(specs / "icu_action.dbn")).render("svg"))
    assert {"+", "×", "[tiger = left]"} <= set(small)
    assert "+" not in large and "+ 24 sums over z" in [" ".join(text.split()) for text in large]
    for drawn in (small, large):
        assert {"top", "template", "bottom"} <= {text.split(":")[0] for text in drawn}


def test_the_tigers_tree_opens_a_door_after_two_like_sounds(specs):
    plan = trspn.load(specs / "tiger.dbn", {"horizon": 3}).solve()
    drawn = texts(report.tree_graph(plan).render("svg"))
    # 0.85^2 + 0.15^2 = 0.745.
    assert drawn.count("act=open_left") == drawn.count("act=open_right") == 1
    assert drawn.count("74%") + drawn.count("75%") == 2


def test_labels_stay_text():
    tree = report.tree_graph(clinic.plan())
    assert {f"care={label}" for label in clinic.CARES} <= set(texts(tree.render("svg")))
    assert all(label in " ".join(texts(tree.render("svg"))) for label in clinic.SIGNS)
    assert "x" not in pygraphviz.AGraph(tree.dot())
    assert "[state = <script>]" in texts(report.rspn_graph(clinic.fit().model, True).render("svg"))


def test_the_command_needs_no_graphviz_on_the_path_and_says_only_what_it_wrote(specs, tmp_path):
    command = [sys.executable, "-c", "from trspn_dsl.cli.main import main; main()", "graph"]
    done = subprocess.run(
        [*command, specs / "tiger.dbn", "-o", "t.png"], cwd=tmp_path, env={"PATH": ""}, capture_output=True
    )
    assert done.stderr == b"wrote t.png\n"
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ([], 0, "digraph"),
        (["-o", "t.gif"], 1, "use .dot, .svg or .png"),
        (["--view", "tree"], 2, "needs --plan"),
        (["--plan", "clinic.plan"], 1, "another version of the model"),
    ],
)
def test_the_commands_options(trspnc, specs, tmp_path, monkeypatch, options, status, message):
    monkeypatch.chdir(tmp_path)
    clinic.plan().save("clinic.plan")
    found, out, err = trspnc("graph", specs / "tiger.dbn", *options)
    assert found == status and message in out + err
