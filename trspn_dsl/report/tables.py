"""A model's rules and rewards as labelled grids of numbers, for heat maps."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice, product
from typing import Literal

import numpy as np

from ..errors import Error
from ..formats.exporting import compressed
from ..network import interpret
from ..network.bound import Bound
from ..network.ir import Network, Reward, Rule
from ..network.rulecode import compiled_rules

# A table with more rows than the first is merged where rows repeat, and cut after the second.
PLAIN_ROWS, MOST_ROWS = 16, 64
MOST_COLUMNS = 32
_MERGED_ROWS = 2048


Scale = Literal["probability", "range", "signed"]


@dataclass(frozen=True, eq=False)
class Table:
    """`rows` holds a label for each of `parents`. `scales` says how each column is shaded and written, and
    `groups` what it belongs to."""

    title: str
    parents: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    columns: tuple[str, ...]
    groups: tuple[str, ...]
    values: np.ndarray
    scales: tuple[Scale, ...]
    note: str = ""

    @property
    def shades(self) -> np.ndarray:
        """From 0 to 1, or from -1 where the sign matters."""
        values = np.ma.masked_invalid(self.values)
        with np.errstate(all="ignore"):
            ranged = 0.05 + 0.6 * ((values - values.min(axis=0)) / values.ptp(axis=0)).filled(0)
            signed = 0.65 * (values / abs(values).max()).filled(0)
        scales = np.array(self.scales)
        return np.select([scales == "range", scales == "signed"], [ranged, signed], values.filled(0))

    @property
    def spans(self) -> list[tuple[str, int]]:
        """Each group, and the number of its columns."""
        return [(group, len(list(columns))) for group, columns in groupby(self.groups)]

    @property
    def ems(self) -> int:
        """About how wide the table is, in units of its text's size."""
        lines = [
            (*self.parents, *self.columns),
            *((*row, *texts) for row, texts in zip(self.rows, self.texts)),
        ]
        longest = (
            max(len(word) for text in column for word in text.split() or [""]) for column in zip(*lines)
        )
        return math.ceil(sum(0.58 * length + 0.7 for length in longest))

    @cached_property
    def texts(self) -> list[list[str]]:
        writers = [chance if scale == "probability" else amount for scale in self.scales]
        return [[write(value) for write, value in zip(writers, row)] for row in self.values.tolist()]


def chance(probability: float) -> str:
    """Short, but never 0 or 1 for what is merely unlikely or likely."""
    if math.isnan(probability):
        return "–"
    if probability == 0 or abs(probability - 1) < 1e-12:
        return f"{probability:.0f}"
    if not 0.0005 <= probability <= 0.9995:
        return "<.001" if probability < 0.5 else ">.999"
    return f"{probability:.{2 if 0.0095 <= probability <= 0.9905 else 3}f}"[1:]


def percent(probability: float) -> str:
    if abs(probability - round(probability)) < 1e-12 and not 0 < probability < 0.5:
        return f"{probability:.0%}"
    if not 0.0005 <= probability <= 0.9995:
        return "<0.1%" if probability < 0.5 else ">99.9%"
    return f"{probability:.{0 if 0.095 <= probability <= 0.9905 else 1}%}"


def amount(value: float, digits: int = 4) -> str:
    if not math.isfinite(value):
        return "–" if math.isnan(value) else f"{'−' * (value < 0)}∞"
    whole = 10 ** (digits - 1) <= abs(value) < 1e12
    return (f"{value:,.0f}" if whole else f"{value + 0.0:.{digits}g}").replace("-", "−")


def obstacle(bound: Bound, node: Rule | Reward) -> str:
    """Why a rule or reward has no table; empty if it has one."""
    network = bound.network
    if set(network.parameters_of(node)) & set(bound.unknowns):
        return "its numbers are still to be learned"
    real = [str(parent) for parent in node.parents if not network.is_finite(parent.variable)]
    return f"it is a formula of {', '.join(real)}" if real else ""


def shown_times(network: Network, node: Rule | Reward) -> list[int]:
    """The first slice in which `node` is used, and the last one too if it changes with time."""
    last = network.horizon or 24
    if isinstance(node, Reward):
        first, last = {"slice": (0, last - 1), "transition": (1, last), "final": (last, last)}[node.timing]
    else:
        first, last = (0, 0) if node.initial else (1, last)
    return sorted({first, last}) if network.reads_time(node) else [first]


def rule_table(bound: Bound, key: str, t: int | None = None) -> Table:
    """`key` is a variable's name, or "initial NAME". Without `t`, it is the first slice that uses the rule."""
    network = bound.network
    rules = {**{child: rule for rule in network.later for child in rule.children}, **network.rules}
    if key not in rules:
        raise Error(f"there is no rule for '{key}'; the rules are: {'; '.join(network.rules)}")
    rule = rules[key]
    if reason := obstacle(bound, rule):
        raise Error(f"the rule of {key} has no table: {reason}")
    t = shown_times(network, rule)[0] if t is None else t
    compiled, domain = compiled_rules(network)[rule.key], network.variables[rule.children[0]].domain

    def numbers(*parents: np.ndarray) -> np.ndarray:
        result = compiled.evaluate(bound.params, t, *parents)
        if domain:
            return result
        members = [result.member(i) for i in range(len(rule.children))] if rule.children[1:] else [result]
        moments = [(mean, np.sqrt(variance)) for mean, variance in (member.moments() for member in members)]
        return np.stack(np.broadcast_arrays(*(x for mean, sd in moments for x in (mean, sd))), axis=-1)

    moments = [
        f"{child} {what}" if rule.children[1:] else what for child in rule.children for what in ("mean", "sd")
    ]
    return _table(
        network,
        rule,
        rule.key,
        t,
        domain.labels if domain else moments,
        numbers,
        "probability" if domain else "range",
    )


def reward_table(bound: Bound, reward: Reward, t: int) -> Table:
    def one(*positions: int) -> float:
        context = interpret.Context(
            bound.network, bound.params, t, dict(zip(reward.parents, map(int, positions)))
        )
        try:
            return interpret.amount(reward, context)
        except interpret.Undefined:
            return math.nan

    def numbers(*parents: np.ndarray) -> np.ndarray:
        return np.vectorize(one, otypes=[float])(*parents)[..., None] if parents else np.array([one()])

    return _table(bound.network, reward, reward.name, t, ("amount",), numbers, "signed")


def _table(
    network: Network,
    node: Rule | Reward,
    title: str,
    t: int,
    columns: Sequence[str],
    numbers: Callable[..., np.ndarray],
    scale: Scale,
) -> Table:
    labels = [network.domain(parent.variable).labels for parent in node.parents]
    sizes = [len(own) for own in labels]
    count = math.prod(sizes)
    notes = [f"In slice {t}."] * network.reads_time(node)
    rows: list[tuple[str, ...]] = []
    if count > PLAIN_ROWS and count <= _MERGED_ROWS and len(columns) <= MOST_COLUMNS:
        merged = list(compressed(numbers(*np.ix_(*map(range, sizes))), len(sizes)))
        if len(merged) <= 0.75 * count and len(merged) <= MOST_ROWS:
            rows = [
                tuple(" or ".join(own[i] for i in at) if at else "any" for own, at in zip(labels, p))
                for p, _ in merged
            ]
            values = np.array([row for _, row in merged])
            notes.append("The first row that matches holds.")
    if not rows:
        cells = list(islice(product(*map(range, sizes)), MOST_ROWS))
        rows = [tuple(own[at] for own, at in zip(labels, cell)) for cell in cells]
        values = numbers(*np.array(cells, int).T).reshape(len(cells), -1)
        notes += [f"The first {MOST_ROWS} of {count:,} rows."] * (count > MOST_ROWS)
    kept = np.sort(np.argsort(-values.sum(axis=0), kind="stable")[:MOST_COLUMNS])
    notes += [f"The {len(kept)} likeliest of {len(columns):,} values."] * (len(kept) < len(columns))
    parents = tuple(map(str, node.parents))
    heading = "chance of " * (scale == "probability") + title.removeprefix("initial ")
    shown = tuple(columns[i] for i in kept)
    return Table(
        title,
        parents,
        rows,
        shown,
        (heading,) * len(kept),
        values[:, kept],
        (scale,) * len(kept),
        " ".join(notes),
    )
