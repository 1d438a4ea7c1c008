"""`verify`: proofs on the RSPN's layers, then comparisons of independent evaluators on sampled records."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from types import ModuleType

from ..codegen.assemble import execute
from ..codegen.pomdp import pomdp_source
from ..codegen.rspn import rspn_source
from ..errors import DataError, Error, LimitError, PlanningError
from ..network.bound import Bound
from ..pomdp.refusals import plannable
from ..rspn import proofs
from ..rspn.evidence import Record
from ..rspn.graph import Flows, Graph
from ..rspn.layers import Rspn, build_rspn
from ..rspn.schedule import lower
from ..rspn.sizes import unrolled_size
from ..rspn.unrolling import unroll
from ..syntax.wording import counted, figure
from .beliefs import belief_gaps, without_behaviour
from .comparisons import Gap, Standalone, answer_gaps, gap, rounding, statistic_gaps
from .enumeration import Joint, flow_weights
from .result import Check, Verification
from .samples import dataset_of
from .trials import Trial, draw_trial

GENERATORS: dict[str, Callable[[Bound], str]] = {"rspn": rspn_source, "pomdp": pomdp_source}
PROOFS = {
    "complete": (proofs.incomplete, "the children of every sum node have one scope"),
    "decomposable": (proofs.undecomposable, "the children of every product node have disjoint scopes"),
    "normalised": (proofs.unnormalised, "every sum node's weights are one whole row of a table"),
    "tied": (proofs.untied, "every copy of a weight points to its one cell, and to no other"),
}
TOLERANCE = 1e-9
# Past these sizes a comparison would take more than about a second.
GRAPH_SIZE, MULTIPLICATIONS, POMDP_STATES = 60_000, 1 << 22, 1 << 14


class _Skipped(Exception):
    """Why a comparison cannot run."""


def verify(
    bound: Bound, seed: int = 0, sources: Mapping[str, str] | None = None, rspn: Rspn | None = None
) -> Verification:
    """`sources` has the modules to check, by target, and `rspn` the layers. Both default to the model's own."""
    rspn = rspn or build_rspn(bound)
    checks = []
    for name, (proof, claim) in PROOFS.items():
        faults = list(proof(rspn))
        others = f" (and {len(faults) - 1} more)" if faults[1:] else ""
        checks.append(Check(name, "failed", faults[0] + others) if faults else Check(name, "passed", claim))
    sound = all(check.status == "passed" for check in checks)
    run = _Run(bound, seed, sources, rspn if sound else None)
    comparisons = {
        "enumeration = unrolled graph": run.graph_against_enumeration,
        "enumeration = generated code": run.code_against_enumeration,
        "flows = generated E-step": run.code_against_flows,
        "POMDP belief = RSPN filter": run.belief_against_filter,
    }
    checks += [run.check(name, comparison) for name, comparison in comparisons.items()]
    return Verification(bound.network.name, tuple(checks))


Comparison = tuple[Sequence[Record], Iterable[Gap]]


class _Run:
    """What the comparisons share. Each gives its records, and the gaps that it finds on them."""

    def __init__(self, bound: Bound, seed: int, sources: Mapping[str, str] | None, rspn: Rspn | None) -> None:
        self.bound, self.network, self.seed, self.sources, self.rspn = (
            bound,
            bound.network,
            seed,
            sources,
            rspn,
        )
        self._graphs: dict[int, Graph] = {}

    def check(self, name: str, comparison: Callable[[], Comparison]) -> Check:
        try:
            records, gaps = comparison()
            worst = max(gaps, default=Gap(0.0, ""))
        except (_Skipped, LimitError) as reason:
            return Check(name, "skipped", str(reason))
        except Exception as error:
            # The rules are valid on these records, so generated code has no cause to raise anything.
            return Check(name, "failed", f"{type(error).__name__}: {error}")
        if worst.size > TOLERANCE and worst.size > TOLERANCE + rounding(self.trial.tables, records):
            return Check(name, "failed", f"they differ by {worst.size:.2g} in {worst.what}")
        longest = max(record.length for record in records)
        guessed = ", with random values for the unknowns" if self.trial.guesses else ""
        detail = f"{counted(len(records), 'record')} of up to {counted(longest, 'slice')}{guessed}"
        return Check(name, "passed", f"{detail}; the largest difference is {worst.size:.1g}")

    @cached_property
    def _trial(self) -> Trial | Error:
        try:
            return draw_trial(self.bound, self.seed, planning=not self._unplannable)
        except Error as error:
            return error

    @property
    def trial(self) -> Trial:
        if isinstance(self._trial, Error):
            raise _Skipped(f"no records could be sampled, since {self._trial}")
        return self._trial

    @cached_property
    def _unplannable(self) -> str:
        try:
            reduction = plannable(self.network)
        except (PlanningError, LimitError) as refusal:
            return f"the spec has no POMDP target: {str(refusal).splitlines()[0]}"
        states = self.network.joint_states(reduction.visible + reduction.hidden)
        if self.sources is not None and "pomdp" not in self.sources:
            return "the POMDP target was not asked for"
        return _too_large("the POMDP", states, "states", POMDP_STATES)

    def _module(self, target: str) -> ModuleType:
        return execute((self.sources or {}).get(target) or GENERATORS[target](self.bound), target)

    @cached_property
    def _too_slow(self) -> str:
        """Of a slice in which any cell may be blank."""
        try:
            strands = lower(self.network, (), ()).strands
        except LimitError as refusal:
            return str(refusal)
        count = sum(max(schedule.multiplications for schedule in strand["record"]) for strand in strands)
        return _too_large("a slice", count, "multiplications", MULTIPLICATIONS)

    def _require_quick(self) -> None:
        if reason := self._too_slow:
            raise _Skipped(reason)

    @cached_property
    def code(self) -> Standalone:
        self._require_quick()
        return Standalone(self._module("rspn"))

    @cached_property
    def joints(self) -> list[list[Joint]]:
        trial = self.trial
        return [
            [Joint(trial.tables, record) for record in batch] for batch in (trial.as_studied, trial.ragged)
        ]

    def _unrolled(self, records: Callable[[], Sequence[Record]]) -> list[tuple[Record, Graph]]:
        """Those of the records whose graph is small enough, each with its graph."""
        if self.rspn is None:
            raise _Skipped("the layers failed a proof, so they cannot be unrolled")
        if reason := _too_large("one slice", unrolled_size(self.rspn, 1), "nodes and edges", GRAPH_SIZE):
            raise _Skipped(reason)
        pairs = []
        for record in records():
            if unrolled_size(self.rspn, record.length) <= GRAPH_SIZE:
                if record.length not in self._graphs:
                    self._graphs[record.length] = unroll(self.rspn, record.length, self.trial.tables)
                pairs.append((record, self._graphs[record.length]))
        return pairs

    def graph_against_enumeration(self) -> Comparison:
        pairs = self._unrolled(lambda: self.trial.ragged)
        joints = {id(joint.record): joint for joint in self.joints[1]}

        def gaps() -> Iterator[Gap]:
            for record, graph in pairs:
                joint, flows = joints[id(record)], _flows(graph, record)
                yield gap(flows.log_likelihood, joint.log_likelihood, "the log-likelihood")
                if not flows.slices:
                    continue
                found = flow_weights(self.trial.tables, flows.slices)
                for (key, t), weights in joint.weights().items():
                    yield gap(found[key, t], weights, f"the flows of {key}")

        return [record for record, _ in pairs], gaps()

    def code_against_enumeration(self) -> Comparison:
        code, guesses = self.code, self.trial.guesses
        gaps = [found for joints in self.joints for found in answer_gaps(code, guesses, joints)]
        return self.trial.as_studied + self.trial.ragged, gaps

    def code_against_flows(self) -> Comparison:
        pairs, tables = self._unrolled(lambda: self.trial.open), self.trial.tables
        records, flows = [record for record, _ in pairs], [_flows(graph, record) for record, graph in pairs]
        scores, statistics = self.code.expect(dataset_of(self.network, records), self.trial.guesses)
        weighted = [(record, flow_weights(tables, flow.slices)) for record, flow in zip(records, flows)]
        score = gap(scores, [flow.log_likelihood for flow in flows], "the log-likelihood")
        return records, [score, *statistic_gaps(tables, weighted, statistics)]

    def belief_against_filter(self) -> Comparison:
        if self._unplannable:
            raise _Skipped(self._unplannable)
        self._require_quick()
        trial, network = self.trial, without_behaviour(self.network)
        module = self._module("pomdp")
        return trial.planned, belief_gaps(module, network, trial.tables.params, trial.guesses, trial.planned)


def _flows(graph: Graph, record: Record) -> Flows:
    """Blanking a real parent changes its children's rule, and may so make a sampled record impossible."""
    try:
        return graph.flows(record)
    except DataError:
        return Flows(-math.inf, {}, [])


def _too_large(whole: str, size: int, parts: str, most: int) -> str:
    return f"{whole} has {figure(size)} {parts}, and this check stops at {most:,}" if size > most else ""
