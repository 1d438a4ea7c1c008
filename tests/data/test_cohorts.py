"""Folders of Parquet files and Dask give what a table in memory gives."""

import os
import signal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from tests.data.ward import assert_same, model, saved
from trspn_dsl import DataError
from trspn_dsl.data import chunks, regrouping
from trspn_dsl.data.cohort import Cohort
from trspn_dsl.data.encoding import encode
from trspn_dsl.learning import fitting

SPEC = """
hidden z : {well, ill}
observed x : real
input site : {a, b} static
initial z | site ~ ?
z | prev(z) ~ ?
x | z ~ normal(?, ?)
"""
FIT = {"restarts": 2, "max_iter": 4, "seed": 0}


@pytest.fixture(scope="module")
def rows():
    """Ragged records with skipped slices, shuffled so that every subject spans files."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 30, 60)
    ids = np.arange(60).repeat(lengths)
    table = pd.DataFrame({"id": ids, "t": np.concatenate([np.arange(n) for n in lengths])})
    ill = (table.t + ids) // 6 % 2
    table["x"] = rng.normal(3 * ill)
    table["site"] = np.array(["a", "b"])[ids % 2]
    table["z"] = np.where((ids == 59) & (ill == 1), "ill", None)
    return table.sample(frac=0.9, random_state=0).reset_index(drop=True)


def write_folder(table, folder, files=5):
    folder.mkdir(exist_ok=True)
    for i, positions in enumerate(np.array_split(np.arange(len(table)), files)):
        table.iloc[positions].to_parquet(folder / f"part-{i}.parquet", row_group_size=50, index=False)
    (folder / "_SUCCESS").touch()
    return folder


@pytest.fixture(scope="module")
def folder(rows, tmp_path_factory):
    return write_folder(rows, tmp_path_factory.mktemp("cohort"))


@pytest.fixture
def local_fit(rows, monkeypatch):
    # As for a large cohort, the starts race on a sample, and the winner goes on over all the parts.
    monkeypatch.setattr(fitting, "RACE_ROWS", 200)
    return model(SPEC).fit(rows, **FIT)


def assert_same_fit(fit, expected):
    assert fit.log_likelihood == pytest.approx(expected.log_likelihood, rel=1e-12)
    for name, values in expected.model.params.items():
        np.testing.assert_allclose(fit.model.params[name], values, rtol=0, atol=1e-9)


@pytest.mark.parametrize("order", ["shuffled", "sorted", "by time"])
@pytest.mark.parametrize("ids", [int, str])
def test_parts_hold_whole_subjects_in_order(rows, order, ids, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 20 if order == "sorted" else 100)
    monkeypatch.setattr(regrouping, "PART_ROWS", 70)
    table = rows.astype({"id": ids}).sort_values({"shuffled": "x", "sorted": "id", "by time": "t"}[order])
    cohort, data = model(SPEC).encode(write_folder(table, tmp_path, 3)), model(SPEC).encode(table)
    assert isinstance(cohort, Cohort) and len(cohort.parts) > 5
    assert (len(cohort), cohort.rows, cohort.longest) == (len(data), data.rows, data.longest)
    assert cohort.evidence == ("z",)
    assert_same(cohort.whole(), data)
    assert_same(cohort.thin(200).whole(), data.thin(200))


def test_rows_count_in_the_order_of_the_files(rows, tmp_path):
    table = rows.drop(columns="t")[:120]
    assert_same(model(SPEC).encode(write_folder(table, tmp_path, 12)).whole(), model(SPEC).encode(table))


def test_folder_names_are_columns(rows, tmp_path):
    rows.to_parquet(tmp_path, partition_cols=["site"])
    assert_same(model(SPEC).encode(tmp_path).whole(), model(SPEC).encode(rows))


def test_only_the_whole_cohort_can_call_for_a_step(rows, tmp_path):
    table = rows.assign(t=rows.t * np.where(rows.id < 50, 2, 3))
    assert_same(model(SPEC).encode(write_folder(table, tmp_path)).whole(), model(SPEC).encode(table))
    with pytest.raises(DataError, match="pass --step 2"):
        model(SPEC).encode(write_folder(rows.assign(t=rows.t * 2), tmp_path))


def test_faults_name_the_files(rows, tmp_path):
    write_folder(rows, tmp_path)
    rows[7:8].to_parquet(tmp_path / "part-9.parquet")
    with pytest.raises(DataError, match=r"part-9.parquet, row 1, .*two rows.*part-0.parquet, row 8"):
        model(SPEC).encode(tmp_path)
    rows[7:8].astype({"id": str}).to_parquet(tmp_path / "part-9.parquet")
    with pytest.raises(DataError, match="ids are numbers in .*part-0.parquet and text in .*part-9.parquet"):
        model(SPEC).encode(tmp_path)


def test_other_files_are_not_skipped_in_silence(rows, tmp_path):
    saved(tmp_path, "id,t,x\n", "late.csv")
    with pytest.raises(DataError, match="holds no .parquet file"):
        model(SPEC).encode(tmp_path)
    with pytest.warns(UserWarning, match="and not late.csv"):
        model(SPEC).encode(write_folder(rows, tmp_path))


def test_a_folder_fits_scores_and_predicts(rows, folder, local_fit):
    assert_same_fit(model(SPEC).fit(folder, **FIT), local_fit)
    fitted = local_fit.model
    pd.testing.assert_series_equal(fitted.log_likelihood(folder), fitted.log_likelihood(rows))
    pd.testing.assert_frame_equal(fitted.predict(folder, "x"), fitted.predict(rows, "x"))


def test_a_dask_frame_without_a_cluster(rows):
    assert_same(model(SPEC).encode(dd.from_pandas(rows, npartitions=3)).whole(), model(SPEC).encode(rows))
    erased = dd.from_pandas(rows, npartitions=2)
    with pytest.warns(UserWarning, match="never shows the label 'null'"):
        model(SPEC.replace("well", "null")).encode(erased)


def process_id(part):
    return os.getpid()


def test_two_dask_workers(rows, folder, local_fit, trspnc, tmp_path):
    """One test, since a cluster takes seconds to start."""
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings, silence_logs=50) as cluster:
        local_fit.model.save_params(tmp_path / "fit.yaml")
        command = [saved(tmp_path, SPEC, "m.dbn"), folder, "--params", tmp_path / "fit.yaml", "--var", "x"]
        remote = trspnc("predict", *command, "--scheduler", cluster.scheduler_address)
        assert remote[0] == 0 and remote[1] == trspnc("predict", *command)[1]

        with Client(cluster) as client:
            data = encode(model(SPEC).network, dd.from_pandas(rows, npartitions=4))
            holders = list(data.map(process_id))
            assert os.getpid() not in holders
            passes = []

            class Doomed(Cohort):
                """One of this test's own workers dies while the third pass is under way."""

                def map(self, function, *arguments):
                    results = super().map(function, *arguments)
                    passes.append(function)
                    yield next(results)
                    if len(passes) == 3:
                        os.kill(holders[-1], signal.SIGKILL)
                    yield from results

            assert_same_fit(
                model(SPEC).fit(Doomed(data.workers, data.parts, data.outlines), **FIT), local_fit
            )
            assert len(passes) > 3
            assert holders[-1] not in data.map(process_id)

            with pytest.raises(DataError, match="partition 0 of the DataFrame, position 0, column 'x'"):
                encode(model(SPEC).network, dd.from_pandas(rows.assign(x=np.inf), 2), scheduler=client)
