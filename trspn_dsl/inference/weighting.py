"""Conditional probabilities by sequential Monte Carlo, for questions that real parents make inexact.

Particles are drawn slice by slice, weighted by the evidence and resampled. They form independent islands,
as arrays of shape (islands, particles), and the spread of the islands gives the standard error.
"""

from typing import Any

import numpy as np

from ..errors import Error
from ..runtime.rules import Rule
from .events import Evidence, Outcomes
from .noise import Fresh, pick, thresholds
from .settings import Schedule
from .stepping import Arrays, Stepper

ISLANDS = 32


def weighted_probability(
    stepper: Stepper,
    settings: Schedule,
    event: Evidence,
    given: Evidence,
    slices: int,
    samples: int,
    seed: int,
) -> tuple[float, float]:
    """The probability of `event` given `given`, and its standard error."""
    noise = Fresh(np.random.default_rng(seed), (ISLANDS, -(-samples // ISLANDS)))
    past, holds, log_mass = stepper.origin(), np.ones(noise.shape, bool), np.zeros(ISLANDS)
    for t in range(slices):
        fixed = {name: values[t] for name, values in settings.items()}
        values, log_weights = stepper.given(fixed), []
        for rule in stepper.rules(t):
            seen = {child: given[child, t] for child in rule.children if (child, t) in given}
            if not seen:
                values.update(stepper.draw(rule, t, past, values, fixed, noise))
                continue
            distribution = stepper.distribution(rule, t, past, values)
            drawn, log_weight = (_label_given if rule.size else _numbers_given)(
                rule, distribution, seen, noise
            )
            log_weights.append(log_weight)
            values.update({name: v for name, v in drawn.items() if np.isnan(fixed.get(name, np.nan))})
        for name, drawn_values in values.items():
            if (name, t) in event:
                holds = holds & event[name, t].hold(drawn_values)
        past = stepper.advance(past, values)
        if log_weights:
            survivors, gained = _resample(np.broadcast_to(sum(log_weights), noise.shape), noise)
            past = {name: np.broadcast_to(v, noise.shape).take(survivors) for name, v in past.items()}
            holds, log_mass = holds.take(survivors), log_mass + gained
        if np.isneginf(log_mass).all():
            raise Error(
                f"none of {holds.size:,} samples agrees with what is given in slice {t}: it is impossible, "
                "or so unlikely that it needs more samples"
            )
    mass, shares = np.exp(log_mass - log_mass.max()), holds.mean(axis=1)
    mass /= mass.sum()
    probability = float(mass @ shares)
    # Where few islands carry the evidence, their spread says little: fall back on the widest binomial error.
    crowding = float(mass @ mass)
    variance = np.square(mass * (shares - probability)).sum() / (1 - crowding) if crowding < 0.5 else 0.25
    return min(probability, 1.0), max(float(np.sqrt(variance)), 1 / holds.size)


def _label_given(rule: Rule, rows: np.ndarray, seen: dict[str, Outcomes], noise: Fresh) -> tuple[Arrays, Any]:
    ((name, outcomes),) = seen.items()
    allowed = rows * outcomes.hold(np.arange(rule.size))
    mass = allowed.sum(axis=-1)
    sums = thresholds(np.where(mass[..., None] > 0, allowed, rows))
    with np.errstate(divide="ignore"):
        return {name: pick(sums, np.arange(mass.size).reshape(mass.shape), noise.uniform(rule.key))}, np.log(
            mass
        )


def _numbers_given(rule: Rule, density: Any, seen: dict[str, Outcomes], noise: Fresh) -> tuple[Arrays, Any]:
    """A child with listed values takes one of them; any other is drawn given those, and checked."""
    values, log_weight = dict.fromkeys(rule.children, np.array(np.nan)), np.zeros(())
    for name, outcomes in seen.items():
        if points := outcomes.points:
            values[name] = noise.rng.choice(points, noise.shape) if points[1:] else np.array(points[0])
            log_weight = log_weight + np.log(len(points))
    log_weight = log_weight + density.log_density(*values.values())
    for i, name in enumerate(rule.children):
        if np.isnan(values[name]).all():
            values[name] = noise.draw(rule.key, density.member(i, tuple(values.values())))
            if name in seen:
                log_weight = np.where(seen[name].hold(values[name]), log_weight, -np.inf)
    return values, log_weight


def _resample(log_weights: np.ndarray, noise: Fresh) -> tuple[np.ndarray, np.ndarray]:
    """Systematic resampling in each island: the survivors' flat positions, and the log mean weight."""
    top = log_weights.max(axis=1, keepdims=True)
    alive = np.isfinite(top)
    weights = np.where(alive, np.exp(log_weights - np.where(alive, top, 0)), 1.0)
    size, islands = weights.shape[1], np.arange(ISLANDS)[:, None]
    u = (np.arange(size) + noise.rng.random((ISLANDS, 1))) / size
    return islands * size + pick(thresholds(weights), islands, u), top[:, 0] + np.log(weights.mean(axis=1))
