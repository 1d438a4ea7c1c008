"""Whole random specs, as text, that are small enough to enumerate.

`specs(...)` is the hypothesis strategy, and `random_spec(random.Random(seed), ...)` writes one spec from a
seed. Both take the fields of `Switches`.
"""

import itertools
import math
import random
from dataclasses import dataclass

from hypothesis import strategies as st

DOMAINS = {
    "bool": ("false", "true"),
    "Side": ("left", "right"),
    "0..2": ("0", "1", "2"),
    "1..2": ("1", "2"),
    "Grade": ("null", "mild", '"very high"'),
    "2..4": ("2", "3", "4"),
    "Only": ("only",),
}
TYPES = [*list(DOMAINS)[:-1] * 3, "bool", "bool", "bool", "Only"]


@dataclass(frozen=True)
class Switches:
    """What a spec may hold. With `planning` it has an action and a reward, and the planner accepts it."""

    unknowns: bool = False
    planning: bool = False
    endless: bool = False  # with `planning`: a discount and no horizon
    inputs: bool | None = None  # by default, only without `planning`
    actions: bool = True
    behaviour: bool = True
    time: bool = True
    reals: bool = True
    real_parents: bool = True
    zeros: bool = True
    states: int = 36  # the most joint states of one slice's hidden and observed finite variables


@dataclass(frozen=True)
class Term:
    """A variable or a parent, as a spec spells it."""

    name: str
    type: str

    @property
    def labels(self):
        return DOMAINS.get(self.type, ())

    @property
    def prev(self):
        return Term(f"prev({self.name})", self.type)


def specs(**switches):
    return st.randoms(use_true_random=False).map(lambda rng: random_spec(rng, **switches))


def random_spec(rng: random.Random, **switches) -> str:
    return _Writer(rng, Switches(**switches)).spec()


class _Writer:
    """Every choice lists its plainest option first, which is where hypothesis shrinks to."""

    def __init__(self, rng, switches):
        self.rng, self.on = rng, switches
        self.timed = switches.time and not switches.endless
        self.real_parents = switches.reals and switches.real_parents and not switches.planning
        self.lines, self.params = [], {}
        self.states = 1

    def pick(self, *options):
        return options[self.rng.randint(0, len(options) - 1)]

    def chance(self, one_in):
        return self.rng.randint(1, one_in) == one_in

    def some(self, options, most):
        options = list(options)
        count = min(self.rng.randint(0, most), len(options))
        return [options.pop(self.rng.randint(0, len(options) - 1)) for _ in range(count)]

    # Declarations

    def declare(self, role, name, type, ending=""):
        self.lines.append(f"{role} {name} : {type}{ending}")
        return Term(name, type)

    def state_variables(self, role, count):
        declared = []
        for i in range(count):
            type = self.pick(*TYPES)
            if self.states * len(DOMAINS[type]) > self.on.states:
                type = "bool"
            if self.states * len(DOMAINS[type]) <= self.on.states:
                self.states *= len(DOMAINS[type])
                declared.append(self.declare(role, f"{role[0]}{i + 1}", type))
        return declared

    def measurements(self):
        declared = []
        for i in range(self.pick(0, 1, 0, 2, 3) if self.on.reals else 0):
            if self.on.planning and declared:
                break
            ending = self.pick(" cuts [1]", " cuts [1, 2]") if self.on.planning else ""
            declared.append(self.declare("observed", f"x{i + 1}", self.pick("real", "real", "count"), ending))
        return declared

    def spec(self):
        on = self.on
        has_array = on.states >= 8 and self.chance(5)
        self.states = 4 if has_array else 1
        hidden = self.state_variables("hidden", self.pick(1, 1, 2, 2, 3, 0))
        observed = self.state_variables("observed", self.pick(1, 1, 2, 0) if hidden else self.pick(1, 2))
        reals = self.measurements()
        inputs = []
        if not on.planning if on.inputs is None else on.inputs:
            inputs += [self.declare("input", "u", self.pick(*TYPES))] if self.chance(3) else []
            inputs += [self.declare("input", "w", "real")] if self.real_parents and self.chance(4) else []
        count = self.pick(1, 1, 2) if on.planning else self.pick(0, 1, 1, 2) if on.actions else 0
        types = [self.pick("bool", "bool", "Grade", "0..2"), self.pick("bool", "Side")]
        actions = [self.declare("action", f"a{i + 1}", types[i]) for i in range(count)]
        array = self.array(inputs, actions) if has_array else []
        self.rules(hidden + observed, reals, inputs + array, actions)
        if on.planning:
            self.planning(hidden + array, observed, [u for u in inputs if u.labels], actions)
        body = "\n".join([*self.params.values(), *self.lines])
        named = [f"domain {name} = {{{', '.join(DOMAINS[name])}}}" for name in ("Side", "Grade", "Only")]
        return "\n".join([*(line for line in named if line.split()[1] in body), body]) + "\n"

    def array(self, inputs, actions):
        """A ring of two, written once in a loop."""
        self.lines += ["const N = 2", "hidden c[1..N] : bool"]
        member = Term("c[i]", "bool")
        parents = [member.prev, Term("c[i % N + 1]", "bool").prev]
        parents += self.some(inputs + [action.prev for action in actions], 1)
        self.lines += [
            "for i in 1..N {",
            "initial " + self.rule([member], []),
            self.rule([member], parents),
            "}",
        ]
        return [Term(f"c[{i}]", "bool") for i in (1, 2)]

    # Rules

    def rules(self, finite, reals, roots, actions):
        groups = [[variable] for variable in finite + reals]
        pair = [x for x in reals if x.type == "real"][:2]
        if len(pair) == 2 and self.chance(2):
            groups = [group for group in groups if group[0] not in pair] + [pair]
        if self.chance(3):
            groups = [groups.pop(self.rng.randint(0, len(groups) - 1)) for _ in list(groups)]
        # Slice 0 may have its arcs the other way round, if every variable has a rule of its own there.
        turned = self.chance(5)
        past = [variable.prev for variable in finite + roots + actions]
        summaries = []
        if self.real_parents:
            past += [x.prev for x in reals]
            summaries = [
                Term(form.format(x.name), "real") for x in reals for form in ("last({})", "recent({}, 2)")
            ]
        resting = [action.prev for action in actions if action.type == "bool"]

        def readable(some_groups):
            return roots + [x for group in some_groups for x in group if x.labels or self.real_parents]

        def write(children, now, initially, forced=False):
            wanted = [children[0].prev] if children[0].name[0] == "h" and not self.chance(5) else []
            wanted += self.some([x for x in now if x.name[0] in "hc"], 1) or self.some(now, 1)
            wanted += self.some([action.prev for action in actions], 1) if self.on.planning else []
            parents = list(dict.fromkeys(wanted + self.some(now + past + summaries, 2)))[:4]
            if self.chance(2):
                parents.reverse()
            if forced or any(p in past and p not in resting for p in parents) or self.chance(6):
                self.lines.append("initial " + self.rule(children, self.some(initially, 2)))
            self.lines.append(self.rule(children, parents))

        for i, group in enumerate(groups):
            write(group, readable(groups[:i]), readable(groups[i + 1 :] if turned else groups[:i]), turned)
        for i, action in enumerate(actions):
            if self.on.behaviour and self.chance(2):
                write([action], readable(groups) + actions[:i], readable(groups) + actions[:i])

    def rule(self, children, parents):
        head = children[0].name if len(children) == 1 else f"({', '.join(x.name for x in children)})"
        head += f" | {', '.join(p.name for p in parents)}" if parents else ""
        finite = [p for p in parents if p.labels]
        shape = self.pick("one", "full", "full", "rows", "rows", "value")
        if shape == "value" and children[0].labels and self.on.zeros:
            return f"{head} = {self.member(children[0], parents)}"
        if shape == "full" and finite and math.prod(len(p.labels) for p in finite) <= 9:
            rows = [", ".join(row) for row in itertools.product(*(p.labels or ("_",) for p in parents))]
        elif shape != "one" and (parents or self.timed):
            rows = list(dict.fromkeys(self.row(parents) for _ in range(self.pick(1, 2, 3)))) + ["else"]
        else:
            return f"{head} ~ {self.distribution(children, parents)}"
        return (
            f"{head} {{\n" + "".join(f"    {row} -> {self.result(children, parents)}\n" for row in rows) + "}"
        )

    def row(self, parents):
        patterns = [self.pattern(parent) for parent in parents]
        if set(patterns) <= {"_"}:
            return f"if {self.condition(parents)}"
        return ", ".join(patterns) + (f" if {self.condition(parents)}" if self.chance(4) else "")

    def pattern(self, parent):
        labels = parent.labels
        if not labels:
            return "_"
        if len(labels) == 3 and self.chance(3):
            return f"{labels[1]}..{labels[2]}" if labels[0].isdigit() else f"{labels[0]} or {labels[2]}"
        return self.pick(*labels, "_")

    def result(self, children, parents):
        if children[0].labels and self.on.zeros and self.chance(7):
            return self.member(children[0], parents)
        return self.distribution(children, parents)

    def distribution(self, children, parents):
        # A bare `?` may not stand in a result that also computes with a finite parent.
        bare = self.on.unknowns and self.chance(2)
        parents = [p for p in parents if not (bare and p.labels)]
        if children[0].labels:
            return self.unknown_row(children[0], parents) if bare else self.finite(children[0], parents)
        real, positive = (lambda: self.number(parents, bare)), (lambda: self.positive(parents, bare))
        if len(children) == 2:
            if bare:
                return "mvnormal(?, ?)"
            covariance = self.pick("[[1, 0.5], [0.5, 2]]", "[[0.5, -0.6], [-0.6, 1]]", "[[2, 0], [0, 0.3]]")
            return f"mvnormal([{real()}, {real()}], {covariance})"
        if children[0].type == "count":
            return f"negbinomial({positive()}, {positive()})" if self.chance(3) else f"poisson({positive()})"
        family = self.pick("normal", "normal", "normal", "lognormal", "gamma")
        if family == "lognormal":
            return f"lognormal({'?' if bare else self.probability(parents)}, {self.positive([], bare)})"
        return f"{family}({positive() if family == 'gamma' else real()}, {positive()})"

    def unknown_row(self, child, parents):
        labels, form = child.labels, self.pick("row", "row", "map", "family")
        if form == "map" and len(labels) == 3:
            known = f", {labels[1]}: 0.25" if self.chance(2) or not self.on.zeros else ""
            return f"{{{labels[0]}: ?, {labels[2]}: ?{known}}}"
        if form == "family" and len(labels) == 2:
            return self.pick("bernoulli(?)", "bernoulli(?(0.3))")
        if form == "family" and len(labels) == 3:
            return f"softmax([0, {self.number(parents, True)}, ?])"
        return "?"

    def finite(self, child, parents):
        labels, zeros = child.labels, self.on.zeros
        form = self.pick("row", "row", "row", "tied", "tied", "family", "else", "map", "softmax", "uniform")
        if len(labels) == 1 or form == "uniform":
            return "uniform"
        if form == "tied":
            axes = self.some([p for p in parents if p.labels], 2)
            return self.param("table", axes, f"dist({child.type})", lambda: self.probabilities(len(labels)))
        if form == "family" and (len(labels) == 2 or child.type == "0..2"):
            return f"{'bernoulli(' if len(labels) == 2 else 'binomial(2, '}{self.probability(parents)})"
        if form == "else":
            return f"{{{self.member(child, parents)}: {self.probability(parents)}, else: rest}}"
        if form == "map" and zeros:
            return (
                f"{{{self.pick(*labels)}: {self.probability(parents)}, {self.member(child, parents)}: rest}}"
            )
        if form == "softmax":
            return f"softmax([0, {', '.join(self.number(parents) for _ in labels[1:])}])"
        return self.probabilities(len(labels))

    # Expressions

    def probabilities(self, size):
        cuts = sorted(self.rng.randint(0, 20 - size) for _ in range(size - 1))
        twentieths = [high - low + 1 for low, high in zip([0, *cuts], [*cuts, 20 - size])]
        if self.on.zeros and self.chance(4):
            lost = self.rng.randint(0, size - 1)
            twentieths[lost - 1], twentieths[lost] = twentieths[lost - 1] + twentieths[lost], 0
        return f"[{', '.join(f'{share / 20:g}' for share in twentieths)}]"

    def param(self, stem, axes, kind, cell):
        """A named parameter. Its name says its shape, so that rules which could share it do."""

        def value(terms):
            return f"[{', '.join(value(terms[1:]) for _ in terms[0].labels)}]" if terms else cell()

        types = [axis.type for axis in axes]
        name = (
            "_".join([stem, *types, kind]).translate(str.maketrans("(.", "__", ")")).lower().replace("__", "")
        )
        if name not in self.params:
            shape = f"[{', '.join(types)}]" if axes else ""
            known = not (self.on.unknowns and self.chance(2))
            self.params[name] = f"param {name}{shape} : {kind} = {value(axes) if known else '?'}"
        return name + (f"[{', '.join(axis.name for axis in axes)}]" if axes else "")

    def scalar(self, kind, parents, *values):
        axes = self.some([p for p in parents if p.labels], 1)
        return self.param("k", axes, kind, lambda: self.pick(*values))

    def member(self, child, parents):
        options = [self.pick(*child.labels)]
        for parent in parents:
            if parent.type == child.type:
                options += [parent.name, parent.name, f"{self.pick('succ', 'pred')}({parent.name})"]
        if parents and self.chance(3):
            return f"({options[-1]} if {self.condition(parents)} else {self.pick(*child.labels)})"
        return self.pick(*options)

    def condition(self, parents, timed=True):
        options = [*parents, *[None] * (self.timed and timed)]
        parent = self.pick(*options) if options else None
        if parent is None:
            return self.pick("t < 2", "t % 2 == 1", "t >= 2") if options else "true"
        if parent.type == "bool":
            text = self.pick(parent.name, f"not {parent.name}")
        elif parent.labels:
            text = f"{parent.name} {self.pick('==', '!=', '>=', '<')} {self.pick(*parent.labels)}"
        else:
            text = self.pick(f"missing({parent.name})", f"(not missing({parent.name}) and {parent.name} > 1)")
        if self.chance(6):
            return f"({text} {self.pick('and', 'or')} {self.condition(parents, timed)})"
        return text

    def reading(self, parents):
        """A parent or `t` as a bounded number, or None."""
        options = [p for p in parents if p.type not in ("Side", "Grade", "Only")] + [None] * self.timed
        if not options:
            return None
        parent = self.pick(*options, *[p for p in parents if not p.labels] * 2)
        if parent is None:
            return "min(t, 3)"
        if parent.labels:
            return parent.name
        return f"(0.5 if missing({parent.name}) else max(-4, min({parent.name}, 4)))"

    def number(self, parents, bare=False):
        reading = self.reading(parents) if self.chance(2) else None
        if bare:
            return f"? + ? * {reading}" if reading else "?"
        values = ("0", "1", "-1.5", "2.5", "0.25")
        base = self.scalar("real", parents, *values) if self.chance(2) else self.pick(*values)
        return f"{base} {self.pick('+ 0.5', '- 0.75')} * {reading}" if reading else base

    def positive(self, parents, bare=False):
        if bare:
            return "?"
        values = ("1", "2", "0.75", "1.5")
        base = self.scalar("positive", parents, *values) if self.chance(2) else self.pick(*values)
        reading = self.reading(parents) if self.chance(4) else None
        return f"{base} * exp(0.1 * {reading})" if reading else base

    def probability(self, parents):
        values = ("0.3", "0.85", "0.1", "0.6", *("0", "1") * self.on.zeros)
        form = self.pick("number", "param", "choice", "sigmoid", "decay", "formula")
        if form == "param":
            return self.scalar("prob", parents, *values)
        if form == "choice" and parents:
            return f"({self.pick(*values)} if {self.condition(parents)} else {self.pick(*values)})"
        if form == "sigmoid":
            return f"sigmoid({self.number(parents)})"
        if form == "decay" and self.timed:
            return f"{self.scalar('prob', parents, *values)} * exp(-t / 3)"
        if form == "formula":
            rate = self.scalar("positive", [], "0.5", "1")
            self.params["risk"] = f"param risk : prob = 1 - exp(-{rate}{' * (t + 1) / 4' * self.timed})"
            return "risk"
        return self.pick(*values)

    # Planning

    def planning(self, hidden, observed, inputs, actions):
        if self.on.endless:
            self.lines.append(f"discount {self.pick(0.5, 0.9, 0.75)}")
        else:
            self.lines.append(f"horizon {self.pick(1, 2, 2, 3)}")
            self.lines += ["discount 0.9"] * self.chance(3)
        state, past = hidden + observed + inputs, [action.prev for action in actions]
        for variable in self.some(hidden, 2):
            self.lines.append(f"observe {variable.name} if {self.condition(past)}")
        if self.chance(3):
            # Choosing every action's first label always remains allowed.
            first = actions[0]
            condition = self.condition(observed + inputs + actions[1:])
            self.lines.append(f"require {first.name} == {first.labels[0]} or {condition}")
        self.reward("reward gain", [self.pick(*actions), *self.some(hidden, 1), *self.some(state, 1)])
        if self.chance(2):
            self.reward(f"reward {self.pick('cost', 'gain')}", self.some(state + actions, 2))
        if self.chance(3):
            self.reward("transition reward move", self.some(state + past + [x.prev for x in state], 3))
        if self.chance(2) and not self.on.endless:
            self.reward("final reward end", self.some(state, 2))

    def reward(self, head, parents):
        parents = list(dict.fromkeys(parents))
        head += f" | {', '.join(p.name for p in parents)}" if parents else ""

        def amount():
            reading = self.reading(parents) if self.chance(4) else None
            return f"{self.rng.randint(0, 12) - 4}{f' - 0.5 * {reading}' if reading else ''}"

        if not parents:
            self.lines.append(f"{head} = {amount()}")
            return
        rows = [", ".join(row) for row in itertools.product(*(p.labels for p in parents))]
        rows = rows if len(rows) <= 9 else [*dict.fromkeys(self.row(parents) for _ in range(3)), "else"]
        self.lines.append(f"{head} {{\n" + "".join(f"    {row} -> {amount()}\n" for row in rows) + "}")
