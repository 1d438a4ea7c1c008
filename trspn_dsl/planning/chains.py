"""A strategy that remembers nothing is one more set of rules. The model is then a Markov chain, in which
nothing needs to be seen or chosen, and a cohort can be followed exactly."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from ..errors import PlanningError
from ..network.bound import Bound
from ..network.estimates import Estimates
from ..network.expressions import Call, Choose, Expr, Lookup, Number, Parent, Point, Time
from ..network.interventions import remembered
from ..network.ir import Axis, Case, Domain, Network, Parameter, Requirement, Reward, Rule
from ..pomdp.process import Process
from ..pomdp.reduction import needed_rules
from .flows import Flow, earning_states, leading_to
from .problem import open_process
from .strategies import Setting

# Parts of the reward that no spec can name.
BREACH = "require {}"
UNSET = "unset {}"


def open_chain(bound: Bound, settings: Mapping[str, Setting], binding: tuple[int, ...]) -> Process | None:
    """The chain as a process with one action set, or None if it depends on a real number that is drawn.

    Its parts are the model's, then one that counts the blanks of each action without a rule, and one that
    counts the breaches of each `require` whose number is in `binding`.
    """
    network = bound.network
    plain = {name for name, s in settings.items() if _is_plain(network, name, s)}
    tables = {name: s for name, s in settings.items() if name not in plain}
    if not all(map(network.is_finite, tables)):
        return None
    shapes = tuple((name, s.reads, len(s.table), bool(np.isnan(s.table).any())) for name, s in tables.items())
    key = ("chain", frozenset(plain), shapes, binding)
    chain = remembered(network, key, lambda: _chain(network, plain, tables, binding))
    if not all(chain.is_finite(child) for rule in needed_rules(chain) for child in rule.children):
        return None
    values = {_table_name(name): np.nan_to_num(s.table, nan=-1) for name, s in tables.items()}
    inputs = {name: as_input(network, name, settings[name].table) for name in plain}
    return open_process(Bound(chain, Estimates({**bound.estimates.values, **values})), inputs)


def _is_plain(network: Network, name: str, setting: Setting) -> bool:
    """Whether the variable can be an input."""
    variable = network.variables[name]
    if variable.role == "input":
        return True
    joint = any(name in rule.children and rule.children[1:] for rule in network.later)
    table = setting.table[: network.horizon] if variable.role == "action" else setting.table
    return not setting.reads and not joint and not np.isnan(table).any()


def as_input(network: Network, name: str, table: np.ndarray) -> object:
    """A setting by slice as `open_process` takes it."""
    variable = network.variables[name]
    if variable.role == "action":
        table = np.nan_to_num(table, nan=table[0])
    labels = variable.domain.labels if variable.domain else None
    values = [None if np.isnan(x) else labels[int(x)] if labels else x for x in table.tolist()]
    return values[0] if len(set(values)) == 1 else values


def _table_name(name: str) -> str:
    return f"do({name})"


def _chain(
    network: Network, plain: set[str], tables: Mapping[str, Setting], binding: tuple[int, ...]
) -> Network:
    variables = {
        name: replace(variable, role="input" if name in plain else "hidden", default=None)
        for name, variable in network.variables.items()
    }
    parameters = {_table_name(name): _parameter(network, name, s) for name, s in tables.items()}
    rules = {key: rule for key, rule in network.rules.items() if rule.children[0] not in plain}
    rules = {key: _steered(network, rule, tables.get(rule.children[0])) for key, rule in rules.items()}
    # An action without a rule takes its first label where nothing sets it, and the blank is counted.
    bare = [name for name in tables if name in network.given]
    added = [_steered(network, _constant(network, name), tables[name]) for name in bare]
    checks = [_blanks(network, name, tables[name]) for name in bare if np.isnan(tables[name].table).any()]
    checks += [_breaches(number, network.requirements[number]) for number in binding]

    def stage(original: tuple[Rule, ...]) -> tuple[Rule, ...]:
        kept = [rules[rule.key] for rule in original if rule.key in rules]
        chance = sum(network.variables[rule.children[0]].role != "action" for rule in kept)
        return (*kept[:chance], *added, *kept[chance:])

    return replace(
        network,
        variables=variables,
        first=stage(network.first),
        later=stage(network.later),
        parameters={**network.parameters, **parameters},
        rewards=(*network.rewards, *checks),
        reveals=(),
        requirements=(),
    )


def _parameter(network: Network, name: str, setting: Setting) -> Parameter:
    slices = Axis("t", Domain(tuple(map(str, range(len(setting.table)))), "range"))
    axes = (slices, *(Axis(read, network.domain(read)) for read in setting.reads))
    zeros = np.zeros(setting.table.shape)
    return Parameter(_table_name(name), "real", axes, zeros, zeros != 0, zeros, network.variables[name].span)


def _set_to(name: str, setting: Setting) -> Expr:
    slice_ = Call("min", (Time(), Number(len(setting.table) - 1))) if len(setting.table) > 1 else Number(0)
    return Lookup(_table_name(name), (slice_, *map(Parent, setting.reads)))


def _constant(network: Network, name: str) -> Rule:
    span = network.variables[name].span
    return Rule((name,), (), (Case((), None, Point(Number(0)), span),), span)


def _steered(network: Network, rule: Rule, setting: Setting | None) -> Rule:
    """The rule, with a first row for wherever the strategy sets its variable."""
    name, first = rule.children[0], list[tuple[Expr | None, Expr]]()
    if setting is not None:
        value = _set_to(name, setting)
        if np.isnan(setting.table).any():
            first.append((Call(">=", (value, Number(0))), value))
        else:
            rule, first = replace(rule, parents=(), cases=()), [(None, value)]
    reads_inputs = any(network.variables[parent.variable].role == "input" for parent in rule.parents)
    if (
        network.variables[name].role == "action"
        and network.horizon
        and (reads_inputs or network.reads_time(rule))
    ):
        # No choice is made in the last slice, so the rule need not hold there.
        first.insert(0, (Call(">=", (Time(), Number(network.horizon))), Number(0)))
    added = tuple(p for p in map(Parent, setting.reads if setting else ()) if p not in rule.parents)
    cases = [Case((None,) * len(rule.parents), guard, Point(value), rule.span) for guard, value in first]
    widened = (replace(case, patterns=case.patterns + (None,) * len(added)) for case in (*cases, *rule.cases))
    return replace(rule, parents=rule.parents + added, cases=tuple(widened))


def _counting(name: str, parents: tuple[Parent, ...], fine: Expr, source: Requirement | Rule) -> Reward:
    case = Case((None,) * len(parents), None, Point(Choose(fine, (Number(1), Number(0)))), source.span)
    return Reward(name, "slice", parents, (case,), source.span)


def _breaches(number: int, requirement: Requirement) -> Reward:
    return _counting(BREACH.format(number), requirement.parents, requirement.condition, requirement)


def _blanks(network: Network, name: str, setting: Setting) -> Reward:
    is_set = Call(">=", (_set_to(name, setting), Number(0)))
    return _counting(UNSET.format(name), tuple(map(Parent, setting.reads)), is_set, _constant(network, name))


def chain_flows(chain: Process) -> Iterator[Flow]:
    states, actions = np.arange(chain.state_count), np.zeros(chain.state_count, np.intp)
    if chain.horizon is None:
        yield Flow(0, states, actions, _visits(chain))
        return
    mass = chain.all_start()
    for t in range(chain.horizon):
        yield Flow(t, states, actions, mass)
        mass = chain.advance(t, mass[None])
    yield Flow(chain.horizon, states, actions, mass)


def _visits(chain: Process) -> np.ndarray:
    """The discounted number of visits to each state that can still earn."""
    from scipy.sparse import csc_array, identity
    from scipy.sparse.linalg import LinearOperator, lgmres, spsolve

    count, (move,) = chain.state_count, chain.all_moves(0)
    live = earning_states(chain) if chain.discount == 1 else np.ones(count, bool)
    if chain.discount == 1 and not leading_to(chain, ~live).all():
        raise PlanningError(
            f"{chain.layout.file}: under this strategy the rewards may go on for ever, so their total may not be "
            "finite; add a `horizon` or a `discount`"
        )
    start = chain.all_start() * live
    if move.kind == "dense":
        return np.linalg.solve(np.eye(count) - chain.discount * (move.dense() * live).T, start)
    system = LinearOperator(
        (count, count), lambda x: x - chain.discount * live * move.push(x[None])[0], dtype=float
    )
    visits, failed = lgmres(system, start, rtol=1e-13 / max(1 - chain.discount, 1e-3), maxiter=60)
    if not failed:
        return visits
    if move.kind == "chain":
        raise PlanningError(
            f"{chain.layout.file}: the total does not settle; add a `horizon` or lower the `discount`"
        )
    rows, columns, values = move.entries()
    step = csc_array((chain.discount * values * live[columns], (columns, rows)), (count, count))
    return spsolve(identity(count, format="csc") - step, start)
