"""A network's generated code, run on encoded data."""

from collections.abc import Callable, Sequence
from typing import Any, cast
from weakref import WeakKeyDictionary, ref

import numpy as np

from ..codegen.assemble import execute
from ..codegen.rspn import linked_source
from ..data.dataset import Dataset
from ..errors import DataError
from ..network.faults import explain_fault
from ..network.ir import Network
from ..network.rulecode import compiled_rules, runtime_variables
from ..rspn.schedule import Purpose, lower, summed_variables
from ..runtime.lowerings import Lowering, NeedsSampling
from ..runtime.machine import Machine
from ..runtime.records import RecordFault, Records
from ..runtime.rules import Params, RuleFault
from ..runtime.terms import Reducer

__all__ = ["Engine", "NeedsSampling", "engine_of"]


class Engine:
    """Generates a module for each pattern of complete columns that it meets. See `Machine` for the results."""

    def __init__(self, network: Network) -> None:
        # The engines' table is keyed weakly by the network, so an engine must not keep its own alive.
        self._network = ref(network)
        self._summed, self._hidden = frozenset(summed_variables(network)), frozenset(network.named("hidden"))
        self._lowerings: dict[tuple, Lowering] = {}
        self._machine = Machine(runtime_variables(network), compiled_rules(network), self._lower)

    @property
    def network(self) -> Network:
        return cast(Network, self._network())

    def _lower(self, records: Records, purpose: str) -> Lowering:
        complete, unrecorded = self._summed & records.complete, self._hidden - records.recorded
        key = (complete, unrecorded, purpose)
        if key not in self._lowerings:
            network = self.network
            lowering = lower(
                network, complete, unrecorded, [] if purpose == "record" else [cast(Purpose, purpose)]
            )
            self._lowerings[key] = execute(linked_source(network, [lowering], {}), "rspn").LOWERINGS[0]
        return self._lowerings[key]

    def _ask(self, question: Callable[..., Any], data: Dataset, params: Params, *arguments: Any) -> Any:
        if "records" not in data.cache:
            data.cache["records"] = Records(data.columns, data.lengths, data.label_sets)
        try:
            return question(data.cache["records"], params, *arguments)
        except RuleFault as fault:
            fault.args = (self._explained(fault, params),)
            raise
        except RecordFault as fault:
            rule = fault.__cause__
            cause = self._explained(rule, params) if isinstance(rule, RuleFault) else fault.cause
            raise DataError(f"{data.place(fault.subject, fault.t)}: {cause}") from None

    def _explained(self, fault: RuleFault, params: Params) -> str:
        found = explain_fault(self.network, params, fault)
        return f"{found.span}: {found.title}; {found.hint}"

    def log_likelihood(self, data: Dataset, params: Params) -> np.ndarray:
        return self._ask(self._machine.log_likelihood, data, params)

    def expect(
        self, data: Dataset, params: Params, reduce: Reducer | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        return self._ask(self._machine.expect, data, params, reduce)

    def filter(self, data: Dataset, params: Params, names: Sequence[str]) -> dict[str, np.ndarray]:
        return self._ask(self._machine.filter, data, params, names)

    def smooth(self, data: Dataset, params: Params, names: Sequence[str]) -> dict[str, np.ndarray]:
        return self._ask(self._machine.smooth, data, params, names)

    def predict(
        self, data: Dataset, params: Params, names: Sequence[str], cdf: bool = False
    ) -> dict[str, np.ndarray]:
        return self._ask(self._machine.predict, data, params, names, cdf)

    def messages(self, data: Dataset, params: Params) -> tuple[tuple[str, ...], np.ndarray]:
        return self._ask(self._machine.messages, data, params)

    def decode(self, data: Dataset, params: Params) -> dict[str, np.ndarray]:
        return self._ask(self._machine.decode, data, params)


_ENGINES: WeakKeyDictionary[Network, Engine] = WeakKeyDictionary()


def engine_of(network: Network) -> Engine:
    if network not in _ENGINES:
        _ENGINES[network] = Engine(network)
    return _ENGINES[network]
