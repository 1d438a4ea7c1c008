"""Reading users' text files, and writing files so that a failure leaves the earlier one whole."""

import io
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .errors import Error
from .limits import Limits

StrPath = str | os.PathLike[str]


def read_text(path: StrPath, limits: Limits | None = None, limit: str = "file_bytes") -> str:
    try:
        size = os.path.getsize(path)
        (limits or Limits()).require(limit, size, f"{path} has {size:,} bytes")
        with open(path, "rb") as file:
            return decoded(file, path, "save the file as UTF-8")
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from None


def decoded(stream: BinaryIO, path: StrPath, remedy: str) -> str:
    try:
        with io.TextIOWrapper(stream, "utf-8-sig") as text:
            return text.read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Error(f"{path}:{line}: this is not UTF-8 text; {remedy}") from None


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Give a scratch path with the same suffixes, which takes the place of `path` once the block succeeds."""
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".{uuid.uuid4().hex[:8]}-{target.name[-50:]}")
    try:
        # /dev/stdout may lead to a plain file, which the shell holds open and which must not be swapped.
        if (
            Path(path).is_fifo()
            or Path(path).is_char_device()
            or str(Path(path).parent) in ("/dev", "/dev/fd")
        ):
            yield Path(path)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with open(scratch, "rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            os.replace(scratch, target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror or error}") from None


def write_text(path: StrPath, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
