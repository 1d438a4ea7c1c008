"""The value of following one policy for ever."""

from collections.abc import Callable

import numpy as np

from .budget import Budget


class _OutOfTime(Exception):
    pass


def policy_value(
    step: Callable[[np.ndarray], np.ndarray], rewards: np.ndarray, guess: np.ndarray, budget: Budget
) -> np.ndarray:
    """Come close to x = rewards + step(x), for a linear `step`. Callers measure what is left, and allow for it.

    A Krylov method needs about as many steps for a discount of 0.99999 as for 0.9.
    """
    from scipy.sparse.linalg import LinearOperator, bicgstab, gmres

    def apply(values: np.ndarray) -> np.ndarray:
        if budget.spent():
            raise _OutOfTime
        budget.count(15, 20 * len(values))
        return values - step(values)

    system = LinearOperator((len(guess), len(guess)), apply, dtype=float)
    try:
        error = rewards - apply(guess)
        enough = 1e-14 * np.linalg.norm(guess)
        with np.errstate(all="ignore"):
            change, failed = bicgstab(system, error, rtol=1e-7, atol=enough, maxiter=60)
            if failed or not np.linalg.norm(error - apply(change)) <= 1e-3 * np.linalg.norm(error) + enough:
                kept = int(np.clip((1 << 23) // len(guess), 4, 40))
                change, _ = gmres(system, error, rtol=1e-7, atol=enough, restart=kept, maxiter=120 // kept)
    except _OutOfTime:
        return guess
    return guess + change if np.isfinite(change).all() else guess
