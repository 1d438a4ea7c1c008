"""How long each method takes in process, on 100 rows and on a million, with and without real parents."""

import time
from collections.abc import Callable
from typing import Any

import pandas as pd

import trspn_dsl as trspn

from .encoding import SPECS, vital_signs

LENGTH = 50


def calls(spec: str, subjects: int) -> dict[str, Callable[[], Any]]:
    """The data is drawn from the spec itself, once that is fitted to made-up readings."""
    blank = trspn.load(SPECS / spec)
    model, actions = blank.fit(vital_signs(40, LENGTH), restarts=1).model, blank.network.given
    coin, treated = dict.fromkeys(actions, "uniform"), dict.fromkeys(actions, True)
    data = model.encode(model.sample(subjects, LENGTH, 0, coin))
    some, slices = data.take(range(min(subjects, 1000))), min(subjects, LENGTH)
    return {
        "sample": lambda: model.sample(subjects, LENGTH, 0, coin),
        "predict": lambda: model.predict(data),
        "forecast, 6 steps, up to 1,000 subjects": lambda: model.forecast(
            some, 6, do={name: [None, *[True] * 5] for name in actions}
        ),
        "probability, 2 or 50 slices ahead": lambda: model.probability(
            {("hr", slices): pd.Interval(90, 200)}, {("hr", 0): 80}, treated
        ),
        "fit": lambda: blank.fit(data),
        "evaluate, 2 folds, up to 1,000 subjects": lambda: blank.evaluate(some, folds=2),
    }


def seconds(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main() -> None:
    # Late imports are paid for once, outside the table.
    for call in calls("icu_trend.dbn", 2).values():
        call()
    table = pd.DataFrame(
        {
            f"{spec}, {subjects * LENGTH:,} rows": {
                name: seconds(call) for name, call in calls(spec, subjects).items()
            }
            for spec in ("icu_response.dbn", "icu_trend.dbn")
            for subjects in (2, 20_000)
        }
    )
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
