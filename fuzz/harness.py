"""What the fuzzers share. Every input must end in success or a `trspn.Error`; anything else is a find.

Run one as `python fuzz/pomdp.py -max_total_time=300`. Other arguments go to libFuzzer too, so the path of a
saved `crash-*` file replays that input.
"""

import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import atheris

atheris.instrument_imports(include=["trspn_dsl"]).__enter__()

import trspn_dsl as trspn  # noqa: E402

SPECS = Path(__file__).parent.parent / "specs"
# Small limits keep each run short, and exercise the refusals.
LIMITS = {"table_cells": 200_000, "expansion": 2_000, "interface": 4_096, "action_sets": 256, "slices": 1_000}


def fuzz(
    target: Callable[[bytes], object],
    seeds: Iterable[str | bytes],
    words: Iterable[str] = (),
    mutator: Callable[[bytes, int, int], bytes] | None = None,
) -> None:
    """Mutate `seeds`, with `words` as the format's vocabulary, and give each result to `target`."""

    def attempt(data: bytes) -> None:
        try:
            target(data)
        except trspn.Error as error:
            str(error)

    # A numpy warning on bad input would reach users beside the message.
    warnings.simplefilter("error", RuntimeWarning)
    folder = Path(tempfile.mkdtemp(prefix="trspn-fuzz-"))
    corpus = folder / "corpus"
    corpus.mkdir()
    for number, seed in enumerate(seeds):
        data = seed.encode() if isinstance(seed, str) else seed
        (corpus / str(number)).write_bytes(data)
        attempt(data)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in escaped))
    options = [
        f"-dict={folder / 'words'}",
        f"-artifact_prefix={folder}/",
        "-timeout=20",
        "-rss_limit_mb=2048",
    ]
    replaying = any(not argument.startswith("-") for argument in sys.argv[1:])
    atheris.Setup(
        [sys.argv[0], *options, *sys.argv[1:], *([] if replaying else [str(corpus)])],
        attempt,
        **({"custom_mutator": mutator} if mutator else {}),
    )
    atheris.Fuzz()


def text(data: bytes) -> str:
    return data.decode("utf-8", "replace")
