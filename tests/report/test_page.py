import re
import runpy
import shutil
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import trspn_dsl as trspn
from tests.report import clinic
from tests.report.clinic import Parsed
from trspn_dsl import report


def test_the_page_has_a_part_for_each_of_its_inputs():
    texts = Parsed(clinic.page()).texts
    wanted = ["Network", "Parameter counts", "Cost", "passed", "Learning curve", "95% interval"]
    wanted += ["Calibration of sign", "state, just before care is chosen"]
    wanted += ["What is recorded in each state of state", "this plan earns at least", "What to do"]
    wanted += ["The commonest pathways", "Each reward's share", "Which numbers matter most", "Actions taken"]
    assert [title for title in [*wanted, "The data behind the plan"] if title not in texts] == []
    assert not [text for text in texts if text.startswith("Not shown")]


def test_the_bounds_are_rounded_outwards_and_the_estimates_have_intervals():
    texts, plan = Parsed(clinic.page()).texts, clinic.plan()
    lower, upper = (
        texts[texts.index(t) - 1] for t in ("this plan earns at least", "no plan earns more than")
    )
    assert plan.lower - 1e-3 < float(lower) <= plan.lower <= plan.upper <= float(upper) < plan.upper + 1e-3
    for row in clinic.fit().summary().table.itertuples():
        assert f"{row.low:.3g} to {row.high:.3g}" in texts


def test_labels_stay_text_in_the_page_and_in_a_notebook():
    page = Parsed(clinic.page())
    assert {*clinic.STATES, *clinic.SIGNS, *clinic.CARES, clinic.HEADING} <= set(page.texts)
    assert page.tags.count("script") == 1 and "u" not in page.tags
    for shown in (clinic.fit().model, clinic.fit(), clinic.plan()):
        cell = Parsed(shown._repr_html_())
        assert any(clinic.HEADING in text for text in cell.texts)
        assert not {"script", "u"} & set(cell.tags) and {"svg", "details"} & set(cell.tags)


def test_the_page_refers_to_nothing_outside_itself():
    links = [value for name, value in Parsed(clinic.page()).attributes if name.endswith(("href", "src"))]
    assert links and all(link.startswith(("#", "data:")) for link in links)


def test_by_default_no_subject_shows():
    assert not re.search("MRN|Ward-Nine", clinic.page() + clinic.fit()._repr_html_())
    assert "Timeline" not in Parsed(clinic.page()).texts


READINGS = """
hidden high : bool
observed level : real
high ~ bernoulli(0.1)
level | high ~ normal(900 if high else 0, 20)
"""


def test_a_summary_of_one_row_is_left_out():
    records = pd.DataFrame({"level": [917.0, *range(30)]})
    texts = Parsed(report.report_html(trspn.loads(READINGS), records)).texts
    assert "14.5" in texts and "917" not in texts


def test_a_folder_of_parquet_files_gives_the_page_that_one_table_does(tmp_path):
    records = pd.DataFrame({"id": [1] * 15 + [2] * 15, "level": [float(x) for x in range(30)]})
    for subject, rows in records.groupby("id"):
        rows.to_parquet(tmp_path / f"{subject}.parquet")
    folder, table = (
        report.report_html(trspn.loads(READINGS), data, subject=2) for data in (tmp_path, records)
    )
    assert Parsed(folder).texts == Parsed(table).texts


def test_the_command_adds_the_one_subject_that_is_asked_for(trspnc, tmp_path):
    (tmp_path / "m.dbn").write_text(READINGS)
    (tmp_path / "d.csv").write_text("id,level\nMRN-1,3\nMRN-1,5\nMRN-2,4\n")
    command = ["report", tmp_path / "m.dbn", "--data", tmp_path / "d.csv", "-o", tmp_path / "page.html"]
    assert trspnc(*command, "--subject", "MRN-1")[0] == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert {"level: recorded and predicted", "high: chance of each state"} <= set(Parsed(page).texts)
    assert "MRN-1" in page and "MRN-2" not in page and "holds no subject" not in page
    status, _, err = trspnc(*command, "--subject", "MRN-3")
    assert status == 1 and "no subject 'MRN-3'" in err


def test_an_impossible_record_is_an_error_and_never_part_of_the_page():
    model = trspn.loads("hidden a : bool\nobserved b : bool\na = true\nb | a = a")
    records = pd.DataFrame({"id": ["MRN-1"] * 30, "b": [True] * 29 + [False]})
    with pytest.raises(trspn.DataError, match="MRN-1"):
        report.report_html(model, records)


def test_a_model_that_is_not_fitted_shows_its_rules_as_text(specs):
    texts = Parsed(report.report_html(trspn.load(specs / "iohmm.dbn"))).texts
    assert "There is no table, since its numbers are still to be learned." in texts


def test_a_plan_made_with_other_values_is_refused():
    with pytest.raises(trspn.Error, match="other values"):
        report.report_html(trspn.loads(clinic.SPEC, {"price": 2}), plan=clinic.plan())


def test_in_a_browser_the_tree_folds_and_nothing_is_fetched_or_cut_off(tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH")
    from playwright.sync_api import sync_playwright

    (path := tmp_path / "page.html").write_text(clinic.page(), encoding="utf-8")
    complaints, requests = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(what))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())

        choices = page.locator(".tree .choice:visible")
        page.locator("#plan button", has_text="Unfold all").click()
        assert choices.count() > 2
        page.locator(".tree summary").first.click()
        assert choices.count() == 0

        page.locator(".network .node", has_text="gain").first.hover()
        assert set(page.locator(".network .node.dimmed text").all_text_contents()) == {"sign"}

        overflowing = "[...document.querySelectorAll('html, .card, .scroll, .network')]"
        overflowing += ".filter(part => part.scrollWidth > part.clientWidth + 1).map(part => part.outerHTML)"
        for width in (1280, 375):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(overflowing) == []
    assert (complaints, requests) == ([], [path.as_uri()])


def test_labels_stay_text_in_code_parameter_files_and_spreadsheets(trspnc, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.dbn").write_text(clinic.SPEC, encoding="utf-8")
    clinic.fit().model.save_params("m.yaml")
    clinic.plan().save("=1+1")
    assert trspnc("compile", "m.dbn", "--target", "pomdp", "-o", "m.py")[0] == 0
    assert [action["care"] for action in runpy.run_path("m.py")["ACTIONS"]] == clinic.CARES
    assert trspnc("value", "m.dbn", "--params", "m.yaml", "--plan", "=1+1", "-o", "v.xlsx")[0] == 0
    cell = openpyxl.load_workbook("v.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
