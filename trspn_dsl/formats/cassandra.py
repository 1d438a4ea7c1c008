"""Reading Cassandra's .pomdp format, the input of pomdp-solve."""

import math
import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..errors import SpecError
from ..limits import Limits
from ..network.expressions import Parent
from ..network.ir import Domain, Network, Source
from ..syntax.codes import Code
from ..syntax.wording import quoted, suggestion
from .entries import Cells, Entries, Values, fault, identity, parse_numbers, positions
from .importing import Block, Importer

_KEYWORD = r"(?:discount|values|states|actions|observations|start(?:\s++(?:include|exclude))?|[TOR])\s*+:"
_SETTING = re.compile(rf"\s*+(?![TOR])({_KEYWORD})((?:\s*+(?!{_KEYWORD})[^\s:]++)*+)")
_ENTRY = re.compile(
    r"\s*+([TOR])\s*+:\s*+([^\s:]++)"
    + r"(?:\s*+:\s*+([^\s:]++))?+" * 4
    + r"\s*+(uniform\b|identity\b|reset\b|(?:[-+.0-9][^\s:]*+\s*+)*+)"
)
_WORD = re.compile(r"\S+")

ACTION, BEFORE = Parent("action", "prev"), Parent("state", "prev")
AFTER, SEEN = Parent("state"), Parent("observation")
_TABLES = {
    "T": ("transition probabilities (T)", (ACTION, BEFORE, AFTER)),
    "O": ("observation probabilities (O)", (ACTION, AFTER, SEEN)),
    "R": ("rewards (R)", (ACTION, BEFORE, AFTER, SEEN)),
}
# A table of rewards that is larger than both this and the transitions is replaced by its expectation.
_REWARD_CELLS = 4_000_000


def read_cassandra(source: Source, limits: Limits) -> Network:
    """The variables are called state, observation and action. Costs become negative rewards."""
    return _Reader(source, limits).network()


class _Reader:
    def __init__(self, source: Source, limits: Limits) -> None:
        self.source = source
        self.importer = Importer(source, limits)
        self.text = re.sub(r"#[^\r\n]*", "", source.text.replace("\ufeff", " ", 1))
        self.offset = 0
        self.line = 1
        self._counted = 0

    def network(self) -> Network:
        importer = self.importer
        preamble = self._preamble()
        discount = importer.discount(*preamble["discount"])
        sense, line = preamble.get("values", (["reward"], 1))
        if sense not in (["reward"], ["cost"]):
            raise fault(self.source, line, Code.SYNTAX, "expected 'values: reward' or 'values: cost'")
        importer.declare("state", "hidden", self._domain(*preamble["states"]), preamble["states"][1])
        words, line = preamble["observations"]
        importer.declare("observation", "observed", self._domain(words, line), line)
        importer.declare("action", "action", self._domain(*preamble["actions"]), preamble["actions"][1])

        start, line = self._start(preamble)
        tables = self._tables(start)
        importer.add_rule("start", "state", (), [(start, None)], line, initial=True)
        importer.add_silent_start("observation")
        arrays = []
        for letter, name in (("T", "transitions"), ("O", "emissions")):
            *parents, child = _TABLES[letter][1]
            blocks = list(importer.blocks(tables[letter], parents))
            importer.add_rule(name, child.variable, parents, blocks, tables[letter].line, initial=False)
            arrays.append(blocks[0][0])
        rewards = self._rewards(tables["R"], *arrays)
        if sense == ["cost"]:
            rewards = [(0 - table, action) for table, action in rewards]
        importer.add_reward(sense[0], _TABLES["R"][1], rewards, tables["R"].line)
        return importer.network(discount)

    def _statements(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        while match := pattern.match(self.text, self.offset):
            self._advance(match.start(1))
            self.offset = match.end()
            yield match

    def _advance(self, offset: int) -> None:
        self.line += self.text.count("\n", self._counted, offset)
        self._counted = offset

    def _stray(self, expected: str) -> SpecError | None:
        """The fault at the place where reading stopped, unless that is the end of the file."""
        word = _WORD.search(self.text, self.offset)
        if word is None:
            return None
        self._advance(word.start())
        late = _SETTING.match(self.text, self.offset)
        hint = "the preamble and start must come before every T, O and R" if late else ""
        return fault(self.source, self.line, Code.SYNTAX, f"expected {expected}, not {quoted(word[0])}", hint)

    def _preamble(self) -> dict[str, tuple[list[str], int]]:
        preamble: dict[str, tuple[list[str], int]] = {}
        for match in self._statements(_SETTING):
            keyword = " ".join(match[1][:-1].split())
            if any(earlier.split()[0] == keyword.split()[0] for earlier in preamble):
                raise fault(self.source, self.line, Code.DUPLICATE, f"'{keyword.split()[0]}' is given twice")
            preamble[keyword] = match[2].split(), self.line
        if not _ENTRY.match(self.text, self.offset):
            if self.text[self.offset :].lstrip().startswith(":") and preamble:
                self.offset -= len([":", *preamble[keyword][0]][-1])
            if error := self._stray("discount:, values:, states:, actions:, observations:, start: or T:"):
                raise error
        for keyword in ("discount", "states", "actions", "observations"):
            if keyword not in preamble:
                raise fault(self.source, self.line, Code.SYNTAX, f"the preamble has no '{keyword}:' line")
        return preamble

    def _domain(self, words: list[str], line: int) -> Domain:
        if len(words) == 1 and re.fullmatch(r"[-+.\d]+(e[-+]?\d+)?", words[0]):
            return Domain(tuple(map(str, range(self.importer.count(words[0], line)))), "range")
        if not words:
            raise fault(self.source, line, Code.SYNTAX, "expected a count, or a list of names")
        return self.importer.labels(words, line)

    @cached_property
    def _positions(self) -> dict[str, dict[str, int | None]]:
        return {name: positions(self.importer.axis(Parent(name)).domain) for name in self.importer.variables}

    def _unknown(self, word: str, variable: str, line: int) -> SpecError:
        labels = self.importer.axis(Parent(variable)).domain.labels
        hint = f"they are numbered 0 to {len(labels) - 1}" if word.isdigit() else suggestion(word, labels)
        return fault(self.source, line, Code.NOT_A_MEMBER, f"there is no {variable} {quoted(word)}", hint)

    def _start(self, preamble: dict[str, tuple[list[str], int]]) -> tuple[np.ndarray, int]:
        axis = self.importer.axis(AFTER)
        size, known = len(axis.domain), self._positions["state"]
        keyword = next((keyword for keyword in preamble if keyword.startswith("start")), "start")
        words, line = preamble.get(keyword, (["uniform"], preamble["states"][1]))
        if keyword == "start" and words == ["uniform"]:
            return np.full(size, 1 / size), line
        numeric = all(word[0] in "+-.0123456789" for word in words)
        if keyword == "start" and numeric and not (len(words) == 1 and words[0] in known):
            if len(words) == 1 < size and words[0].isdigit():
                raise self._unknown(words[0], "state", line)
            if len(words) != size:
                title = f"start needs {size} probabilities, one for each state, but has {len(words)}"
                raise fault(self.source, line, Code.WRONG_COUNT, title)
            start = np.array(parse_numbers(self.source, line, words, probabilities=True))
            Entries("start probabilities", (axis,), line, {(None,): (start, line)}).rescale_rows(
                self.source, start
            )
            return start, line
        listed = np.zeros(size, bool)
        for word in words:
            if word not in known:
                raise self._unknown(word, "state", line)
            listed[known[word]] = True
        if keyword == "start exclude":
            listed = ~listed
        if not listed.any():
            raise fault(self.source, line, Code.BAD_PROBABILITY, f"'{keyword}' leaves no state to start in")
        return listed / listed.sum(), line

    def _tables(self, start: np.ndarray) -> dict[str, Entries]:
        tables: dict[str, Entries] = {}
        lookups = {
            letter: [self._positions[parent.variable] for parent in parents]
            for letter, (_, parents) in _TABLES.items()
        }
        for match in self._statements(_ENTRY):
            letter, *fields, data = match.groups()
            if letter not in tables:
                tables[letter] = self._blank(letter, self.line)
            known = lookups[letter]
            words = data.split()
            given = 5 - fields.count(None)
            if given > len(known):
                # Some writers put a colon before the number too.
                if words or given > len(known) + 1:
                    title = f"{letter} takes at most {len(known)} names, with colons between them"
                    raise fault(self.source, self.line, Code.SYNTAX, title)
                given -= 1
                words = [fields[given]]
            try:
                cells: Cells = tuple([names[word] for names, word in zip(known, fields[:given])])
            except KeyError:
                at = next(i for i, word in enumerate(fields) if word not in known[i])
                raise self._unknown(fields[at], _TABLES[letter][1][at].variable, self.line) from None
            values = self._values(letter, tables[letter], given, words, start)
            tables[letter].write(cells + (None,) * (len(known) - given), values, self.line)
        if error := self._stray("T:, O: or R:"):
            raise error
        return {letter: tables.get(letter) or self._blank(letter, self.line) for letter in _TABLES}

    def _blank(self, letter: str, line: int) -> Entries:
        title, parents = _TABLES[letter]
        return Entries(title, tuple(map(self.importer.axis, parents)), line)

    def _values(self, letter: str, table: Entries, given: int, words: list[str], start: np.ndarray) -> Values:
        if given == len(table.axes) and len(words) == 1:
            return parse_numbers(self.source, self.line, words, letter != "R")[0]
        sizes = [len(axis.domain) for axis in table.axes[given:]]
        if words == ["uniform"] and letter != "R":
            return 1 / sizes[-1]
        if words == ["reset"] and letter == "T":
            return start[None, None]
        if words == ["identity"] and letter != "R" and len(sizes) == 2 and sizes[0] == sizes[1]:
            return identity(self.source, self.importer.limits, self.line, sizes[0])[None]
        if words in (["uniform"], ["reset"], ["identity"]):
            hint = "uniform is for T and O, reset for T, and identity for a whole square matrix"
            raise fault(self.source, self.line, Code.SYNTAX, f"'{words[0]}' has no meaning here", hint)
        numbers = parse_numbers(self.source, self.line, words, letter != "R")
        if len(numbers) != math.prod(sizes):
            line = self.line
            if len(numbers) < math.prod(sizes) and not _ENTRY.match(self.text, self.offset):
                error = self._stray("a number")
                if error:
                    raise error
            each = " and ".join(axis.title for axis in table.axes[given:])
            needs = f"{math.prod(sizes):,} numbers, one for each {each}" if each else "one number"
            raise fault(
                self.source, line, Code.WRONG_COUNT, f"this entry needs {needs}, but has {len(numbers):,}"
            )
        return np.array(numbers).reshape([1] * given + sizes)

    def _rewards(self, entries: Entries, transitions: np.ndarray, emissions: np.ndarray) -> list[Block]:
        shape = entries.shape()
        if math.prod(shape) <= max(_REWARD_CELLS, transitions.size):
            return list(self.importer.blocks(entries, _TABLES["R"][1]))
        actions, states, _, observations = (len(axis.domain) for axis in entries.axes)
        self.importer.reserve(actions * states, entries.title, entries.line)
        transitions = np.broadcast_to(transitions, (actions, states, states))
        emissions = np.broadcast_to(emissions, (actions, states, observations))
        expected = np.zeros((actions, states, 1, 1))
        for action, of_action in enumerate(entries.split(0)):
            for state, part in enumerate(of_action.split(1)):
                reached = np.flatnonzero(transitions[action, state])
                amounts = np.broadcast_to(part.dense(part.shape())[0, 0], (states, observations))[reached]
                chances = transitions[action, state, reached, None] * emissions[action, reached]
                expected[action, state] = (chances * amounts).sum()
        return [(expected, None)]
