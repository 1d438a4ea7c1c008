"""`trspnc fit`, interrupts, checkpoints, and arguments that make no sense."""

import json

import pytest

import trspn_dsl as trspn
from tests.learning.helpers import CHAIN, STICKY, record, simulated
from trspn_dsl.learning import climbing, watching

SPEC = CHAIN + "observed x : real\nx | z ~ normal(?, ?)\n"


@pytest.fixture
def files(tmp_path):
    (tmp_path / "m.dbn").write_text(SPEC)
    simulated(STICKY + "observed x : real\nx | z ~ normal(3 * z, 1)", 20, 10).to_csv(
        tmp_path / "d.csv", index=False
    )
    return tmp_path / "m.dbn", tmp_path / "d.csv", tmp_path / "fit.yaml"


def fail_at_iteration(monkeypatch, count, failure):
    iterate, calls = climbing.Climber.iterate, iter(range(1, 10**6))

    def failing(self, run):
        if next(calls) == count:
            raise failure
        iterate(self, run)

    monkeypatch.setattr(climbing.Climber, "iterate", failing)


def test_the_saved_file_scores_as_the_fit_did(trspnc, files):
    spec, data, output = files
    status, out, _ = trspnc("fit", spec, data, "-o", output, "--restarts", 2, "--json", "--summary")
    result = json.loads(out)
    assert status == 0 and result["converged"] and result["estimates"][-1]["se"] > 0
    scored = trspn.load(spec, params=output).log_likelihood(data).sum()
    assert scored == pytest.approx(result["log_likelihood"], abs=1e-9)
    assert sorted(path.name for path in output.parent.iterdir()) == ["d.csv", "fit.yaml", "m.dbn"]


def test_without_an_output_the_parameters_are_printed(trspnc, files):
    status, out, err = trspnc("fit", *files[:2], "--restarts", 1)
    files[2].write_text(out)
    assert status == 0 and "log-likelihood" in err and not trspn.load(files[0], params=files[2]).unknowns


def test_a_parameter_file_is_continued_in_place(trspnc, files):
    spec, data, output = files
    assert "not converged" in trspnc("fit", spec, data, "-o", output, "--max-iter", 1)[2]
    assert trspnc("fit", spec, data, "--params", output, "-o", output)[0] == 0
    assert trspn.load(spec, params=output).estimates.converged


def test_inputs_are_not_overwritten(trspnc, files):
    status, _, err = trspnc("fit", *files[:2], "-o", files[1])
    assert status == 1 and "is an input" in err


def test_an_interrupt_saves_the_best_so_far(trspnc, files, monkeypatch):
    spec, data, output = files
    fail_at_iteration(monkeypatch, 4, KeyboardInterrupt)
    status, _, err = trspnc("fit", spec, data, "-o", output)
    saved = trspn.load(spec, params=output)
    assert status == 130 and "not converged" in err and saved.estimates.converged is False
    assert saved.log_likelihood(data).sum() >= saved.estimates.history[-1] > saved.estimates.history[0]


def test_a_killed_fit_resumes_and_leaves_the_earlier_output_whole(trspnc, files, monkeypatch):
    spec, data, output = files
    output.write_text("earlier")
    monkeypatch.setattr(watching, "CHECKPOINT_SECONDS", 0)
    fail_at_iteration(monkeypatch, 4, SystemExit(9))
    assert trspnc("fit", spec, data, "-o", output)[0] == 9 and output.read_text() == "earlier"
    assert "resuming" not in trspnc("fit", spec, data, "-o", output, "--max-iter", 1, "--restarts", 1)[2]
    status, _, err = trspnc("fit", spec, data, "-o", output)
    assert status == 0 and "resuming" in err and not list(output.parent.glob("*checkpoint*"))


def test_progress_goes_to_standard_error(files, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    trspn.load(files[0]).fit(files[1], restarts=1, progress=True)
    out, err = capsys.readouterr()
    assert "log-likelihood" in err and not out


@pytest.mark.parametrize(
    "options",
    [
        {"restarts": -1},
        {"seed": "a"},
        {"max_iter": 2.5},
        {"tol": float("nan")},
        {"prior": -1},
        {"split_leaves": 1000},
        {"n_iter": 3},
        {"checkpoint": 3},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(trspn.Error, match=next(iter(options))):
        trspn.loads(SPEC).fit(record(x=[1.0, 2.0]), **options)


def test_an_impossible_record_is_named():
    model = trspn.loads("observed x : {a, b, c}\nx ~ {a: ?, b: ?}")
    with pytest.raises(trspn.DataError, match="subject 1, slice 2.*x = c"):
        model.fit(record(x=list("abc")))


def test_a_blank_input_is_named():
    model = trspn.loads("input u : real\nobserved x : real\nx | u ~ normal(? * u, ?)")
    with pytest.raises(trspn.DataError, match="subject 1, slice 1"):
        model.fit(record(u=[1.0, None, 2.0], x=[1.0, 2.0, 3.0]))
