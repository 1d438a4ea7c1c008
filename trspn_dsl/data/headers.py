"""Which of a table's columns are the subject, the time and each variable."""

import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from ..errors import DataError
from ..network.ir import Variable
from ..syntax.wording import listed_safely, quoted
from .table import Table, folded, option

_LOOKS_LIKE = {
    "id": re.compile(
        r"\b(id|pid|mrn|(subject|subj|patient|participant|person|record|stay|icustay|case|encounter|user)id)\b"
        r"|^(u?subj|pt|pat)(id|no|nr|num)$"
        r"|^(subject|subj|patient|pt|participant|person|individual|stay|encounter|episode|sequence|case|name)"
        r"( ?(no|nr|num|number|code|name))?$"
    ),
    "time": re.compile(
        r"\b(t|(chart|store|event|visit|date)?(time|date)|timestamp|timepoint|timestep)\b"
        r"|^(second|minute|hour|day|week|month|quarter|year|visit|wave|period|step|slice|cycle)s?"
        r"( ?(no|nr|num|number|index)| (since|from) .*)?$"
        r"|^(avisitn?|visitdy|ady|adtm?|(lb|vs|ex|qs|eg)(dy|dtc))$"
    ),
}


@dataclass(frozen=True)
class Header:
    """Positions among a table's columns."""

    id: int | None
    time: int | None
    variables: Mapping[str, int]
    extras: Mapping[str, int]


class Names:
    """A table's column names, to be found whatever their case. `spare` are those that nothing has claimed."""

    def __init__(self, table: Table, reserved: Collection[str]) -> None:
        self.table = table
        self.exact: dict[str, list[int]] = {}
        for i, name in enumerate(table.names):
            self.exact.setdefault(name.strip(), []).append(i)
        # A column that spells one wanted name exactly cannot be a loose spelling of another.
        self.spare = {i: name for name, places in self.exact.items() if name not in reserved for i in places}

    def find(self, wanted: str) -> int | None:
        places = self.exact.get(wanted.strip())
        places = places or [i for i, name in self.spare.items() if folded(name) == folded(wanted)]
        if len(places) > 1:
            numbers = " and ".join(str(i + 1) for i in places)
            raise DataError(
                f"{self.table.file}: columns {numbers} are each called {quoted(wanted)}; keep one"
            )
        return places[0] if places else None

    def nearest(self, wanted: str) -> str | None:
        spare = {folded(name): name for name in self.spare.values()}
        return next((spare[near] for near in get_close_matches(folded(wanted), spare, 1)), None)

    def missing(self, wanted: str, purpose: str, remedy: str = "") -> DataError:
        near = self.nearest(wanted)
        hint = f"did you mean {quoted(near)}? " if near else ""
        return DataError(
            f"{self.table.file} has no column {quoted(wanted)} {purpose}; {hint}"
            f"{'Its' if near else 'its'} columns are {listed_safely(self.table.names, 30) or 'none'}{remedy}"
        )


def lookalikes(key: str, names: Sequence[str]) -> list[str]:
    """The columns whose names suggest that they hold the subject ("id") or the "time"."""
    words = [folded(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name)) for name in names]
    return [name for name, text in zip(names, words) if _LOOKS_LIKE[key].search(text)]


def match_header(
    table: Table,
    variables: Collection[Variable],
    needed: Collection[str],
    id: str | None,
    time: str | None,
    keep: Collection[str],
) -> Header:
    """The variables in `needed` must have a column. An empty `id` or `time` says that there is none."""
    wanted = {variable.column.strip() for variable in variables}
    names = Names(table, wanted | {id or "id", time or "t", *keep})
    found = {v.name: i for v in variables if (i := names.find(v.column)) is not None}
    keys = {}
    for key, given, default in (("id", id, "id"), ("time", time, "t")):
        keys[key] = None if given == "" else names.find(given or default)
        if given and keys[key] is None:
            raise names.missing(given, f"for --{key}")
    if keys["id"] is not None and keys["id"] == keys["time"]:
        raise DataError(
            f"{table.file}: the column {quoted(table.names[keys['id']])} cannot be subject and time"
        )
    for i in (*found.values(), *keys.values()):
        names.spare.pop(i, None)  # type: ignore[arg-type]

    for variable in variables:
        if variable.name not in found and variable.name in needed:
            _without_column(names, variable)
    _refuse_lookalikes(
        names, [key for key, given in (("id", id), ("time", time)) if given is None and keys[key] is None]
    )
    extras = {}
    for name in keep:
        if (place := Names(table, ()).find(name)) is None:
            raise names.missing(name, "to group subjects by")
        extras[name] = place
    return Header(keys["id"], keys["time"], found, extras)


def _without_column(names: Names, variable: Variable) -> None:
    """A column may be left out only where the spec gives its blanks a meaning, and no typo is likely."""
    if variable.default is None or names.nearest(variable.column):
        remedy = f'. To read another column, declare {variable.name} with: from "COLUMN"'
        raise names.missing(variable.column, f"for the {variable.role} variable {variable.name}", remedy)
    warnings.warn(
        f"{names.table.file} has no column {quoted(variable.column)}, so {variable.name} takes its default "
        "in every row",
        stacklevel=2,
    )


def _holds_changing_dates(table: Table, column: int) -> bool:
    first = {str(cell).strip() for cell in table.column(column).iloc[:2]}
    return len(first) > 1 and all(
        re.match(r"\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4}", cell) for cell in first
    )


def _refuse_lookalikes(names: Names, keys: list[str]) -> None:
    faults = []
    for key in keys:
        similar = lookalikes(key, list(names.spare.values()))
        if key == "time" and not similar:
            similar = [name for i, name in names.spare.items() if _holds_changing_dates(names.table, i)]
        if similar:
            what, default = ("subject", "id") if key == "id" else ("time", "t")
            rivals = f" (or {listed_safely(similar[1:], 3)})" * (len(similar) > 1)
            faults.append(
                f"has no column '{default}', and {quoted(similar[0])}{rivals} looks like the {what}: pass "
                f"{option(key, similar[0])}, or --{key} '' if no column is"
            )
    if faults:
        raise DataError(f"{names.table.file} " + ". It also ".join(faults))
