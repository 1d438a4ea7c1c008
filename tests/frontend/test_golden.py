"""Each model in bad/ has its diagnostics beside it. After a deliberate change, rewrite them with
`UPDATE_GOLDEN=1 pytest tests/frontend/test_golden.py`, and read the difference."""

import json
import os
import re
from pathlib import Path

import pytest

import trspn_dsl as trspn
from tests.conftest import ROOT
from trspn_dsl.syntax.codes import Code

HERE = Path(__file__).parent
BAD = sorted(HERE.glob("bad/*.dbn"))
GOOD = sorted([*HERE.glob("good/*.dbn"), *ROOT.glob("specs/*.dbn")])


@pytest.mark.parametrize("path", BAD, ids=lambda path: path.stem)
def test_a_bad_model_gets_its_diagnostics(path, trspnc, monkeypatch):
    monkeypatch.chdir(path.parent)
    status, out, err = trspnc("check", path.name)
    if os.environ.get("UPDATE_GOLDEN"):
        path.with_suffix(".txt").write_text(err, encoding="utf-8")
    assert err == path.with_suffix(".txt").read_text(encoding="utf-8")
    assert (status, out) == (int(path.stem != "warnings"), "")
    assert err.count("\n    hint: ") == len(re.findall(r": (error|warning)\[", err))


@pytest.mark.parametrize("path", GOOD, ids=lambda path: path.stem)
def test_a_good_model_draws_no_warning(path):
    assert trspn.load(path).network.warnings == ()


def test_every_code_is_shown_and_documented(trspnc, specs):
    shown = "".join(path.with_suffix(".txt").read_text(encoding="utf-8") for path in BAD)
    shown += trspnc("check", specs / "tiger.dbn", "--set", "accuracy=1e999")[2]
    page = (ROOT / "docs" / "diagnostics.md").read_text(encoding="utf-8")
    codes = {code.value for code in Code}
    assert set(re.findall(r"\[([EW]\d{3})\]", shown)) == codes
    assert set(re.findall(r"^\| ([EW]\d{3}) ", page, re.MULTILINE)) == codes


def test_check_goes_on_after_a_bad_file_and_reports_as_json(trspnc, specs, tmp_path):
    wrong = tmp_path / "wrong.dbn"
    wrong.write_text("observed x : bool\nx ~ [0.5, 0.6]\n")
    status, out, err = trspnc("check", tmp_path / "absent.dbn", wrong, specs / "tiger.dbn", "--json")
    result = json.loads(out)
    absent, found = result["diagnostics"]
    assert (status, result["ok"]) == (1, False)
    assert "cannot read" in absent["title"]
    assert [found[key] for key in ("file", "line", "column", "code")] == [str(wrong), 2, 5, "E402"]
    assert "tiger.dbn: ok" in err


def test_check_takes_settings(trspnc, specs):
    assert trspnc("check", specs / "tiger.dbn", "--set", "accuracy=0.9")[0] == 0
    assert trspn.load(specs / "vsd.dbn", set={"horizon": "none"}).network.horizon is None
    status, _, err = trspnc("check", specs / "tiger.dbn", "--set", "accuracy=1.9")
    assert status == 1 and "as it was set" in err


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_spec_saved_on_another_system_reads_the_same(line_end, specs, tmp_path):
    text = (specs / "vsd.dbn").read_text()
    saved = "\ufeff" + text.rstrip().replace("    ", "\t").replace("\n", line_end)
    (tmp_path / "vsd.dbn").write_bytes(saved.encode())
    expected = trspn.loads(text).network
    for network in (trspn.load(tmp_path / "vsd.dbn").network, trspn.loads(saved).network):
        for key, rule in expected.rules.items():
            summary = [(case.patterns, case.guard, case.result, case.span.line) for case in rule.cases]
            assert [(c.patterns, c.guard, c.result, c.span.line) for c in network.rules[key].cases] == summary
        assert network.source.excerpt(network.rules["cyan"].span).startswith("cyan | shunt")


def test_utf16_is_refused_with_the_remedy(specs, tmp_path):
    (tmp_path / "tiger.dbn").write_text((specs / "tiger.dbn").read_text(), encoding="utf-16")
    with pytest.raises(trspn.Error, match="UTF-8"):
        trspn.load(tmp_path / "tiger.dbn")
