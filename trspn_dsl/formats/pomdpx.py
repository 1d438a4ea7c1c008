"""Reading POMDPX, the factored XML format of the APPL toolkit, with its parameters as tables."""

import math
import os
from collections import Counter
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element

import numpy as np

from ..limits import Limits
from ..network.expressions import Parent
from ..network.ir import Domain, Network, Source
from ..syntax.codes import Code
from ..syntax.wording import quoted, suggestion
from .entries import Entries, Values, identity, parse_numbers, positions
from .importing import MAX_PARENTS, Importer, chain_rule
from .xml_document import Document, words_of

Kind = Literal["vnamePrev", "vnameCurr", "ObsVar", "ActionVar", "RewardVar"]


@dataclass(frozen=True)
class _Section:
    """What the functions of one section define, and what they may read."""

    function: str
    defines: tuple[Kind, ...]
    reads: tuple[Kind, ...]


_STEP: tuple[Kind, ...] = ("ActionVar", "vnamePrev", "vnameCurr")
_SECTIONS = {
    "InitialStateBelief": _Section("CondProb", ("vnamePrev", "vnameCurr"), ("vnamePrev", "vnameCurr")),
    "StateTransitionFunction": _Section("CondProb", ("vnameCurr",), _STEP),
    "ObsFunction": _Section("CondProb", ("ObsVar",), (*_STEP, "ObsVar")),
    "RewardFunction": _Section("Func", ("RewardVar",), (*_STEP, "ObsVar")),
}


def read_pomdpx(source: Source, limits: Limits) -> Network:
    """A state variable is named by what its two names share: `rock_0` and `rock_1` give `rock`."""
    return _Reader(source, limits).network()


class _Reader:
    def __init__(self, source: Source, limits: Limits) -> None:
        self.source = source
        self.importer = Importer(source, limits)
        self.xml = Document(source)
        self.names: dict[str, tuple[Kind, str]] = {}
        self.declared: dict[str, Element] = {}
        self.positions: dict[str, dict[str, int | None]] = {}

    def network(self) -> Network:
        importer, root = self.importer, self.xml.root
        if root.tag != "pomdpx":
            raise self.xml.fault(root, Code.SYNTAX, f"expected <pomdpx>, not {quoted(root.tag)}")
        sections = list(self.xml.children(root, "Description", "Discount", "Variable", *_SECTIONS))
        discount = self.xml.only(root, "Discount")
        self._declare(self.xml.only(root, "Variable"))
        for section in sections:
            if section.tag in _SECTIONS:
                for function in self.xml.children(section, _SECTIONS[section.tag].function):
                    self._function(function, section.tag)
        self._complete()
        return importer.network(importer.discount(words_of(discount), self.xml.lines[discount]))

    def _declare(self, variables: Element) -> None:
        elements = list(self.xml.children(variables, "StateVar", "ObsVar", "ActionVar", "RewardVar"))
        for tag in ("StateVar", "ActionVar"):
            if variables.find(tag) is None:
                raise self.xml.fault(variables, Code.SYNTAX, f"<Variable> declares no <{tag}>")
        spelled = [
            [
                self.xml.attribute(e, key)
                for key in (("vnamePrev", "vnameCurr") if e.tag == "StateVar" else ("vname",))
            ]
            for e in elements
        ]
        stems = [os.path.commonprefix(names).rstrip("_-.") if names[1:] else names[0] for names in spelled]
        uses = Counter(name for names, stem in zip(spelled, stems) for name in {*names, stem})
        members = 0
        for element, names, stem in zip(elements, spelled, stems):
            name = stem if stem and uses[stem] == 1 else names[-1]
            kinds = ("vnamePrev", "vnameCurr") if element.tag == "StateVar" else (element.tag,)
            for kind, spelling in zip(kinds, names):
                if spelling in self.names:
                    raise self.xml.fault(
                        element, Code.DUPLICATE, f"the name {quoted(spelling)} is declared twice"
                    )
                self.names[spelling] = kind, name  # type: ignore[assignment]
            self.declared[name] = element
            if element.tag != "RewardVar":
                domain = self._domain(element)
                members += len(domain)
                what = f"{self.source.file}:{self.xml.lines[element]}: the variables have {members:,} values"
                self.importer.limits.require("expansion", members, what)
                self.importer.declare(name, self._role(element), domain, self.xml.lines[element])
                self.positions[name] = {**positions(domain), "-": None}

    def _role(self, element: Element) -> Literal["hidden", "observed", "action"]:
        if element.tag != "StateVar":
            return "action" if element.tag == "ActionVar" else "observed"
        flag = element.get("fullyObs", "false").strip().lower()
        if flag not in ("true", "false", "1", "0"):
            raise self.xml.fault(element, Code.SYNTAX, f"fullyObs must be true or false, not {quoted(flag)}")
        return "observed" if flag in ("true", "1") else "hidden"

    def _domain(self, element: Element) -> Domain:
        values = self.xml.only(element, "ValueEnum", "NumValues")
        if values.tag == "ValueEnum":
            return self.importer.labels(words_of(values), self.xml.lines[values])
        count = self.importer.count(" ".join(words_of(values)), self.xml.lines[values])
        return Domain(tuple(f"{element.tag[0].lower()}{number}" for number in range(count)))

    def _resolve(self, element: Element, allowed: tuple[Kind, ...], section: str) -> list[Parent]:
        words = words_of(element)
        parents = []
        for word in [] if words == ["null"] and "null" not in self.names else words:
            if word not in self.names:
                hint = suggestion(word, list(self.names))
                raise self.xml.fault(
                    element, Code.UNKNOWN_NAME, f"{quoted(word)} is not declared in <Variable>", hint
                )
            kind, name = self.names[word]
            if kind not in allowed:
                title = (
                    f"in <{section}>, <{element.tag}> takes {' or '.join(allowed)}; {quoted(word)} is {kind}"
                )
                raise self.xml.fault(element, Code.BAD_PARENT, title)
            earlier = kind in ("vnamePrev", "ActionVar") and section != "InitialStateBelief"
            parents.append(Parent(name, "prev" if earlier else "now"))
        return parents

    def _function(self, function: Element, section: str) -> None:
        importer, line = self.importer, self.xml.lines[function]
        rewarding, initial = section == "RewardFunction", section == "InitialStateBelief"
        children = self._resolve(self.xml.only(function, "Var"), _SECTIONS[section].defines, section)
        parents = self._resolve(self.xml.only(function, "Parent"), _SECTIONS[section].reads, section)
        if not children or (rewarding and len(children) > 1):
            raise self.xml.fault(
                function, Code.SYNTAX, "<Var> must name the variable that this function defines"
            )
        scope = parents if rewarding else parents + children
        if len(set(scope)) < len(scope):
            raise self.xml.fault(function, Code.DUPLICATE, "<Var> and <Parent> name a variable twice")
        if len(scope) > MAX_PARENTS:
            raise self.xml.fault(
                function, Code.WRONG_COUNT, f"a function may have at most {MAX_PARENTS} variables"
            )
        names = ", ".join(child.variable for child in children)
        title = f"values of {names}" if rewarding else f"{'initial ' * initial}probabilities of {names}"
        entries = Entries(title, tuple(map(importer.axis, scope)), line)
        self._fill(entries, self.xml.only(function, "Parameter"), scope, len(scope) - len(parents))
        blocks = list(importer.blocks(entries, parents))
        if rewarding:
            importer.add_reward(names, parents, blocks, line)
            return
        for index, child in enumerate(children):
            if child.variable in (importer.first if initial else importer.later):
                raise self.xml.fault(
                    function, Code.DUPLICATE, f"<{section}> defines {quoted(child.variable)} twice"
                )
            name = f"{child.variable}_{'start' if initial else 'table'}"
            later = len(children) - index - 1
            factor = [(chain_rule(table, later), at) for table, at in blocks] if children[1:] else blocks
            importer.add_rule(name, child.variable, parents + children[:index], factor, line, initial)

    def _fill(self, entries: Entries, parameter: Element, scope: list[Parent], outcomes: int) -> None:
        kind = parameter.get("type", "TBL").strip()
        if kind.upper() == "DD" or parameter.find("DAG") is not None:
            title = f'the {entries.title} are a decision diagram (type="DD"), which cannot be read'
            raise self.xml.fault(parameter, Code.SYNTAX, title, 'write them as a table, with type="TBL"')
        if kind.upper() != "TBL":
            raise self.xml.fault(parameter, Code.SYNTAX, f'only type="TBL" can be read, not {quoted(kind)}')
        known = [self.positions[parent.variable] for parent in scope]
        sizes = [len(axis.domain) for axis in entries.axes]
        for entry in self.xml.children(parameter, "Entry"):
            instance = self.xml.only(entry, "Instance")
            words = words_of(instance)
            if not scope and words in (["*"], ["-"]):
                words = []
            if len(words) != len(scope):
                each = ", ".join(axis.title for axis in entries.axes)
                title = f"<Instance> needs {len(scope)} values ({each}), but has {len(words)}"
                raise self.xml.fault(instance, Code.WRONG_COUNT, title)
            try:
                cells = tuple([names[word] for names, word in zip(known, words)])
            except KeyError:
                word, axis = next((w, a) for w, a, names in zip(words, entries.axes, known) if w not in names)
                hint = suggestion(word, axis.domain.labels)
                raise self.xml.fault(
                    instance, Code.NOT_A_MEMBER, f"{axis.title} has no value {quoted(word)}", hint
                ) from None
            values = self._values(self.xml.only(entry, "ProbTable", "ValueTable"), words, sizes, outcomes)
            entries.write(cells, values, self.xml.lines[entry])

    def _values(self, table: Element, instance: list[str], sizes: list[int], outcomes: int) -> Values:
        """A `-` in the instance runs through its variable's values, the last one fastest."""
        words, line = words_of(table), self.xml.lines[table]
        shape = [size if word == "-" else 1 for word, size in zip(instance, sizes)]
        keyword = words[0].lower() if outcomes and len(words) == 1 else ""
        if keyword == "uniform":
            return 1 / math.prod(sizes[-outcomes:])
        if keyword == "identity":
            rows, columns = math.prod(shape[:-outcomes]), math.prod(shape[-outcomes:])
            if rows != columns or instance[-1] != "-":
                title = "identity needs a - for the variable, and one for a parent with as many values"
                raise self.xml.fault(table, Code.WRONG_COUNT, title)
            return identity(self.source, self.importer.limits, line, rows).reshape(shape)
        numbers = parse_numbers(self.source, line, words, probabilities=outcomes > 0)
        if len(numbers) != math.prod(shape):
            title = f"<{table.tag}> needs {math.prod(shape):,} numbers, but has {len(numbers):,}"
            raise self.xml.fault(table, Code.WRONG_COUNT, title)
        return numbers[0] if len(numbers) == 1 else np.array(numbers).reshape(shape)

    def _complete(self) -> None:
        importer = self.importer
        # An MDP may leave out its initial belief.
        unstarted = not importer.first and all(v.role != "hidden" for v in importer.variables.values())
        rewarded = {reward.name for reward in importer.rewards}
        for name, element in self.declared.items():
            lacking = ""
            if element.tag == "RewardVar":
                lacking = "" if name in rewarded else "RewardFunction"
            elif element.tag == "ObsVar":
                lacking = "" if name in importer.later else "ObsFunction"
                importer.add_silent_start(name)
            elif element.tag == "StateVar":
                if unstarted:
                    size = len(importer.axis(Parent(name)).domain)
                    start = [(np.full(size, 1 / size), None)]
                    importer.add_rule(f"{name}_start", name, (), start, self.xml.lines[element], initial=True)
                lacking = "" if name in importer.first else "InitialStateBelief"
                lacking = lacking if name in importer.later else "StateTransitionFunction"
            if lacking:
                raise self.xml.fault(element, Code.NO_RULE, f"<{lacking}> does not define {quoted(name)}")
