"""What a model will cost, worked out before anything runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..errors import Error, LimitError, PlanningError
from ..learning.problem import problem_of
from ..network.bound import Bound
from ..planning.problem import open_process
from ..pomdp.refusals import plannable
from ..rspn.layers import build_rspn
from ..rspn.schedule import lower, usual_lowering
from ..rspn.sizes import ParameterCounts, Size, parameter_counts, piece_size
from ..syntax.wording import counted, figure, listed_safely

ROLES = ("hidden", "observed", "input", "action")
# Reachable states are counted only up to this many candidates, so that explaining stays quick.
COUNTED_STATES = 1 << 16


@dataclass(frozen=True)
class Cost:
    """Of one slice of one subject in generated code. `message` is the numbers that cross time, and `largest`
    the cells of the largest array."""

    multiplications: int
    message: int
    largest: int


@dataclass(frozen=True)
class PomdpSize:
    """`reachable_states` is None if there are too many to count quickly, or they depend on values not given."""

    visible: tuple[str, ...]
    hidden: tuple[str, ...]
    states: int
    reachable_states: int | None
    action_sets: int
    horizon: int | None
    discount: float


@dataclass(frozen=True)
class Explanation:
    """`cost` is for data with no hidden column and no blank in a finite parent, and `cost_with_blanks` for any.
    Where one of those or `pomdp` is None, `refusals` has the reason under its name."""

    model: str
    variables: Mapping[str, tuple[str, ...]]
    interface: tuple[str, ...]
    interface_size: int
    nodes: Mapping[str, Size]
    cost: Cost | None
    cost_with_blanks: Cost | None
    parameters: ParameterCounts
    free_parameters: int
    pomdp: PomdpSize | None
    refusals: Mapping[str, str]

    def __repr__(self) -> str:
        sections = (self._overview(), self._nodes(), self._costs(), self._parameters(), self._pomdp())
        return "\n\n".join("\n".join(lines) for lines in sections)

    def _overview(self) -> Iterator[str]:
        yield f"Model {self.model}"
        yield from (_row(role, _listed(names)) for role, names in self.variables.items() if names)
        yield _row("interface", f"{_listed(self.interface)} ({counted(self.interface_size, 'joint state')})")

    def _nodes(self) -> Iterator[str]:
        fields = ("layers", "sums", "products", "leaves", "edges", "width")
        rows = {f"  {name}": [figure(getattr(size, f)) for f in fields] for name, size in self.nodes.items()}
        rows = {"RSPN": list(fields), **rows}
        widths = [max(map(len, column)) for column in zip(*rows.values())]
        for title, cells in rows.items():
            yield f"{title:20}" + "  ".join(cell.rjust(width) for cell, width in zip(cells, widths))

    def _costs(self) -> Iterator[str]:
        yield "Cost of a slice, for one subject"
        for title, name in (("complete data", "cost"), ("blanks anywhere", "cost_with_blanks")):
            if (cost := getattr(self, name)) is None:
                yield _row(title, f"refused: {self.refusals[name]}")
                continue
            sizes = f"a message of {counted(cost.message, 'number')}; largest array {figure(cost.largest)}"
            yield _row(title, f"{counted(cost.multiplications, 'multiplication')}; {sizes}")

    def _parameters(self) -> Iterator[str]:
        counts = self.parameters
        yield "Probabilities in a slice"
        terms = [f"{counted(counts.states, 'state')} squared"]
        terms += [counted(counts.action_sets, "action set")] * (counts.action_sets > 1)
        terms += [counted(counts.input_values, "input value")] * (counts.input_values > 1)
        yield _row("flat", f"{figure(counts.flat)} ({' x '.join(terms)})")
        saving = counts.flat // max(counts.factored, 1)
        yield _row("factored", figure(counts.factored) + f" ({figure(saving)} times fewer)" * (saving > 1))
        yield _row("to fit, in all", counted(self.free_parameters, "free parameter"))

    def _pomdp(self) -> Iterator[str]:
        yield "POMDP"
        if (pomdp := self.pomdp) is None:
            yield from (_row("refused", reason) for reason in self.refusals["pomdp"].splitlines())
            return
        yield _row("visible state", _listed(pomdp.visible))
        yield _row("belief over", _listed(pomdp.hidden))
        reachable = "" if pomdp.reachable_states is None else f", {figure(pomdp.reachable_states)} reachable"
        yield _row(
            "states", f"{figure(self.parameters.states)} flat, {figure(pomdp.states)} reduced{reachable}"
        )
        yield _row("action sets", figure(pomdp.action_sets))
        yield _row(
            "horizon", f"{'none' if pomdp.horizon is None else pomdp.horizon}; discount {pomdp.discount:g}"
        )


def explain(bound: Bound) -> Explanation:
    network, rspn = bound.network, build_rspn(bound)
    refusals, costs = {}, dict[str, Cost | None]()
    for name, lowered in (("cost", usual_lowering), ("cost_with_blanks", lambda n: lower(n, (), ()))):
        try:
            later = [strand["record"][1] for strand in lowered(network).strands]
            costs[name] = Cost(
                sum(schedule.multiplications for schedule in later),
                sum(network.joint_states(schedule.exit_axes) for schedule in later),
                max(schedule.largest for schedule in later),
            )
        except LimitError as refusal:
            costs[name], refusals[name] = None, str(refusal)
    try:
        pomdp = _pomdp_size(bound)
    except (LimitError, PlanningError) as refusal:
        pomdp, refusals["pomdp"] = None, str(refusal)
    return Explanation(
        model=network.name,
        variables={role: network.named(role) for role in ROLES},
        interface=rspn.interface,
        interface_size=network.joint_states(rspn.interface),
        nodes={piece.name: piece_size(piece) for piece in (rspn.top, rspn.template, rspn.bottom)},
        parameters=parameter_counts(network),
        free_parameters=problem_of(network).free_parameters if network.has_unknowns else 0,
        pomdp=pomdp,
        refusals=refusals,
        **costs,
    )


def _pomdp_size(bound: Bound) -> PomdpSize:
    network = bound.network
    reduction = plannable(network)
    states = network.joint_states(reduction.visible + reduction.hidden)
    try:
        reachable = open_process(bound).state_count if states <= COUNTED_STATES else None
    except Error:
        reachable = None
    action_sets = network.joint_states(network.named("action"))
    return PomdpSize(
        reduction.visible, reduction.hidden, states, reachable, action_sets, network.horizon, network.discount
    )


def _row(title: str, text: str) -> str:
    return f"  {title:18}{text}"


def _listed(names: Sequence[str]) -> str:
    return listed_safely(names) or "none"
