"""Whatever goes wrong while a command writes, the user's files stay whole."""

import errno
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager

import pandas as pd
import pytest

import trspn_dsl as trspn
from trspn_dsl.data.writing import write_parts

resource = pytest.importorskip("resource")
COMMAND = [sys.executable, "-c", "from trspn_dsl.cli.main import main; main()"]
LEARNER = (
    "hidden z : 0..1\nobserved x : real\ninitial z ~ uniform\nz | prev(z) ~ ?\nx | z ~ normal(3 * z, 1)\n"
)
VALUES = {"z.table": [[0.9, 0.1], [0.2, 0.8]]}
KNOWN = "m.dbn --params p.yaml"
# Each command that writes a file, with OUT for that file's name and a suffix for it.
WRITERS = {
    "init d.csv -o OUT": ".dbn",
    "fit m.dbn d.csv --restarts 1 --max-iter 2 -o OUT": ".yaml",
    f"score {KNOWN} d.csv -o OUT": ".csv",
    f"filter {KNOWN} d.csv -o OUT": ".parquet",
    f"smooth {KNOWN} d.csv -o OUT": ".xlsx",
    f"decode {KNOWN} d.csv -o OUT": ".csv.gz",
    f"predict {KNOWN} d.csv --var x -o OUT": ".tsv",
    f"forecast {KNOWN} d.csv --steps 2 -o OUT": ".csv",
    f"sample {KNOWN} --subjects 2 --length 3 -o OUT": ".csv",
    "evaluate m.dbn d.csv --folds 2 --restarts 1 --max-iter 2 -o OUT": ".csv",
    f"compile {KNOWN} --target rspn -o OUT": ".py",
    f"graph {KNOWN} -o OUT": ".dot",
    f"report {KNOWN} -o OUT": ".html",
    "solve tiger.dbn --set horizon=2 -o OUT": ".plan",
    "value tiger.dbn --do act=listen -o OUT": ".csv",
    "sensitivity tiger.dbn --set horizon=2 --vary accuracy=0.8,0.9 -o OUT": ".csv",
    "convert tiger.dbn OUT": ".pomdp",
}


@pytest.fixture(scope="module")
def model():
    return trspn.loads(LEARNER, params=VALUES)


@pytest.fixture
def folder(model, specs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.dbn").write_text(LEARNER)
    shutil.copy(specs / "tiger.dbn", tmp_path)
    model.save_params("p.yaml")
    model.sample(4, 5, seed=0).to_csv("d.csv", index=False)
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@contextmanager
def full_disk():
    """The system's limit on a file's size makes real writes fail part of the way, as a full disk does."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("command", WRITERS)
def test_a_full_disk_leaves_the_earlier_file(command, folder, trspnc):
    output = "out" + WRITERS[command]
    arguments = command.replace("OUT", output).split()
    assert trspnc(*arguments)[0] == 0
    if arguments[0] == "init":
        os.remove(output)
    before = contents(folder)
    with full_disk():
        status, _, message = trspnc(*arguments)
    assert status == 1
    assert os.strerror(errno.EFBIG) in message
    assert contents(folder) == before


@pytest.mark.parametrize("command", WRITERS)
def test_no_command_overwrites_its_input(command, folder, trspnc):
    """The output is a link to the input, so that neither its name nor its suffix gives it away."""
    link = folder / f"link{WRITERS[command]}"
    for name in (word for word in command.split() if (folder / word).is_file()):
        link.unlink(missing_ok=True)
        link.symlink_to(name)
        before = contents(folder)
        status, _, message = trspnc(*command.replace("OUT", link.name).split())
        assert (status, contents(folder)) == (1, before)
        assert "is an input" in message


def test_a_full_disk_leaves_a_spec_that_fmt_would_rewrite(folder, trspnc):
    (folder / "m.dbn").write_text(LEARNER.replace(" ", "  "))
    before = contents(folder)
    with full_disk():
        assert trspnc("fmt", "m.dbn")[0] == 1
    assert contents(folder) == before


def test_compile_overwrites_only_what_it_generated(folder, trspnc):
    (folder / "mine.py").write_text("print('mine')\n")
    assert trspnc("compile", "m.dbn", "--target", "rspn", "-o", "mine.py")[0] == 1
    assert (folder / "mine.py").read_text() == "print('mine')\n"


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet", "a.xlsx"])
def test_an_interrupt_leaves_the_earlier_file(name, tmp_path):
    def parts():
        yield pd.DataFrame({"x": range(100)})
        raise KeyboardInterrupt

    (tmp_path / name).write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_parts(parts(), tmp_path / name)
    assert contents(tmp_path) == {name: b"earlier"}


def test_a_kill_leaves_the_earlier_file(tmp_path):
    script = """
import os, signal, sys
from trspn_dsl.files import replacing
with replacing(sys.argv[1]) as scratch:
    scratch.write_text("half of the la")
    os.kill(os.getpid(), signal.SIGKILL)
"""
    (tmp_path / "fit.yaml").write_text("earlier")
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "fit.yaml"]).returncode == -signal.SIGKILL
    assert (tmp_path / "fit.yaml").read_text() == "earlier"


def test_a_closed_pipe_ends_quietly(folder):
    command = [*COMMAND, *f"sample {KNOWN} --subjects 1000 --length 50".split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"id,t,")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_pipe_is_read_and_an_open_file_is_written_in_place(folder, trspnc):
    source, sink = os.pipe()
    os.write(sink, (folder / "d.csv").read_bytes())
    os.close(sink)
    with open(source), open("open.csv", "w+") as file:
        assert trspnc("score", *KNOWN.split(), f"/dev/fd/{source}", "-o", f"/dev/fd/{file.fileno()}")[0] == 0
        assert file.read() == trspnc("score", *KNOWN.split(), "d.csv")[1]


def ask(model, data):
    return pd.concat([model.smooth(data), model.predict(data, "x"), model.decode(data)], axis=1)


def test_one_model_serves_threads_and_processes(model):
    rows = model.sample(30, 20, seed=1)
    expected = ask(model, rows)
    fresh = trspn.loads(LEARNER, params=VALUES)
    data = fresh.encode(rows)
    with ThreadPoolExecutor(8) as threads:
        results = list(threads.map(ask, [fresh] * 16, [data, rows] * 8))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        results.append(processes.submit(trspn.Model.smooth, fresh, data).result())
    for result in results:
        pd.testing.assert_frame_equal(result, expected[result.columns], check_exact=True)
