"""Where rows came from, for messages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

# A row's mark is its line, plus this much for each file before its own.
PER_FILE = 1 << 40


@dataclass(frozen=True, eq=False)
class Lines:
    """A mark for each row, or -1 for a slice that the table skipped. With no marks, rows count from `first`.

    Each of `files` is the text that goes before the number: "icu.csv:" or "icu.parquet, row ".
    """

    files: tuple[str, ...]
    marks: np.ndarray | None = None
    first: int = 0

    def place(self, row: int) -> str:
        mark = self.first + int(row) if self.marks is None else int(self.marks[row])
        return "" if mark < 0 else f"{self.files[mark // PER_FILE]}{mark % PER_FILE}"

    def all_marks(self, rows: int) -> np.ndarray:
        return np.arange(self.first, self.first + rows) if self.marks is None else self.marks

    @staticmethod
    def joined(pieces: "Sequence[tuple[Lines, int]]") -> "Lines":
        """The lines of several runs of rows, each given with its length, laid end to end."""
        files: dict[str, int] = {}
        marks = []
        for lines, rows in pieces:
            own = lines.all_marks(rows)
            moves = [
                (files.setdefault(file, len(files)) - i) * PER_FILE for i, file in enumerate(lines.files)
            ]
            marks.append(own + np.array([*moves, 0])[own // PER_FILE] if any(moves) else own)
        return Lines(tuple(files), np.concatenate(marks))

    def take(self, rows: np.ndarray) -> "Lines":
        return replace(self, marks=rows + self.first if self.marks is None else self.marks[rows])
