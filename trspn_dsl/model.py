"""The facade that users hold. Each method hands over to the stage that does the work, loaded on demand."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .errors import Error
from .network.bound import Bound
from .syntax.wording import counted

if TYPE_CHECKING:
    import pandas as pd

    from .data.cohort import Records
    from .files import StrPath
    from .learning.evaluation import Evaluation
    from .learning.result import Fit
    from .planning.environment import Environment
    from .planning.plan import Plan
    from .planning.sensitivity import Sensitivity
    from .rspn.layers import Rspn
    from .verification.result import Verification

Names = str | Sequence[str] | None


class Model(Bound):
    """A checked network with values for its parameters. It never changes.

    Wherever `data` is taken, it is the result of `encode`, or a DataFrame or path read with the defaults.
    """

    def __repr__(self) -> str:
        unknowns = f", {len(self.unknowns)} to fit" if self.unknowns else ""
        return f"<Model {self.network.name}: {counted(len(self.network.variables), 'variable')}{unknowns}>"

    def encode(
        self,
        data: Any,
        id: str | None = None,
        time: str | None = None,
        step: Any = None,
        origin: Any = None,
        **options: Any,
    ) -> Records:
        """Check a table, a folder of Parquet files or a Dask DataFrame once, for reuse by every call."""
        from .data.encoding import encode

        return encode(self.network, data, id=id, time=time, step=step, origin=origin, **options)

    def log_likelihood(self, data: Any) -> pd.Series:
        """One value for each subject; -inf where the record is impossible."""
        from .inference.posteriors import log_likelihood

        return log_likelihood(self, self.encode(data))

    def filter(self, data: Any, variables: Names = None) -> pd.DataFrame:
        """Each variable (by default, the hidden ones) given the rows up to and including its own."""
        from .inference.posteriors import filtered

        return filtered(self, self.encode(data), variables)

    def smooth(self, data: Any, variables: Names = None) -> pd.DataFrame:
        """Each variable (by default, the hidden ones) given the subject's whole record."""
        from .inference.posteriors import smoothed

        return smoothed(self, self.encode(data), variables)

    def decode(self, data: Any) -> pd.DataFrame:
        """The jointly most probable labels of hidden variables, and of blank ones that have a child."""
        from .inference.posteriors import decoded

        return decoded(self, self.encode(data))

    def predict(self, data: Any, variables: Names = None, **options: Any) -> pd.DataFrame:
        """One step ahead: each variable given the earlier rows and this row's inputs."""
        from .inference.prediction import predict

        return predict(self, self.encode(data), variables, **options)

    def forecast(
        self, data: Any, steps: int, variables: Names = None, do: Mapping | None = None, **options: Any
    ) -> pd.DataFrame:
        """The slices after each record, or with `data=None` from slice 0. `do` sets actions and inputs."""
        from .inference.forecasting import forecast

        return forecast(self, None if data is None else self.encode(data), steps, variables, do, **options)

    def probability(
        self, event: Mapping, given: Mapping | None = None, do: Mapping | None = None, **options: Any
    ) -> float:
        """A joint, marginal or conditional probability. Each argument is like `{("size", 6): "null"}`."""
        from .inference.queries import probability

        return probability(self, event, given, do, **options)

    def sample(
        self,
        subjects: int,
        length: int,
        seed: int | None = None,
        do: Mapping | None = None,
        hidden: bool = False,
    ) -> pd.DataFrame:
        """What a study would record, as a table that `encode` reads back."""
        from .inference.sampling import sample

        return sample(self, subjects, length, seed, do, hidden)

    def fit(self, data: Any, **options: Any) -> Fit:
        """Learn the unknowns by EM."""
        from .learning.fitting import fit

        return fit(self, self.encode(data), **options)

    def evaluate(self, data: Any, variables: Names = None, **options: Any) -> Evaluation:
        """Cross-validation by subject, beside simple baselines."""
        from .learning.evaluation import evaluate

        return evaluate(self, data, variables, **options)

    def save_params(self, path: StrPath) -> None:
        """Write the unknowns' values, and how much data stood behind them, as YAML."""
        from .formats.params import save_params

        save_params(self, path)

    def rspn(self) -> Rspn:
        """The recurrent sum-product network: `.top`, `.template`, `.bottom` and `.unroll(length)`."""
        from .rspn.layers import build_rspn

        return build_rspn(self)

    def verify(self) -> Verification:
        """Prove the RSPN's structure, and compare the generated code with enumeration where that fits."""
        from .verification.checks import verify

        return verify(self)

    def solve(self, **options: Any) -> Plan:
        """Search for a plan, with true bounds on the best value."""
        from .planning.solving import solve

        return solve(self, **options)

    def value(self, strategy: Any = None, *, do: Mapping | None = None, **options: Any) -> pd.Series:
        """The expected total of each named reward under a plan, a schedule, a function or the behaviour.

        A schedule may also be given as `do`, as for `forecast`.
        """
        from .planning.valuation import value

        if do is not None and strategy is not None:
            raise Error("value takes a strategy or do=, and not both")
        return value(self, strategy if do is None else do, **options)

    def compare(self, strategies: Mapping[str, Any], **options: Any) -> pd.DataFrame:
        """Several strategies in one table, with incremental cost-effectiveness ratios."""
        from .planning.comparison import compare

        return compare(self, strategies, **options)

    def sensitivity(self, ranges: Mapping | None = None, **options: Any) -> Sensitivity:
        """How the best value and first action depend on parameters, and the worth of each test."""
        from .planning.sensitivity import sensitivity

        return sensitivity(self, ranges, **options)

    def convert(self, path: StrPath, inputs: Mapping | None = None, weights: Mapping | None = None) -> None:
        """Write the model as .dbn, .pomdp or .pomdpx, by the suffix of `path`."""
        from .planning.exporting import convert

        convert(self, path, inputs, weights)

    def environment(self, **options: Any) -> Environment:
        """The model as a Gymnasium environment."""
        from .planning.environment import Environment

        return Environment(self, **options)

    def _repr_html_(self) -> str | None:
        from .report.display import model_html

        return model_html(self)
