"""dynamax's own models, jitted and vmapped in float32, with compile time left out. They take no inputs or blanks."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.hidden_markov_model import CategoricalHMM, DiagonalGaussianHMM

from ..workloads import Workload
from . import Tasks


def tasks(w: Workload) -> Tasks:
    if w.inputs is not None or w.has_blanks:
        return {}
    start, transitions, tables = w.flat()
    [(rows, _)] = w.batches(w.lengths)
    chain = {"initial_probs": jnp.asarray(start), "transition_matrix": jnp.asarray(transitions[0])}
    # A concentration of 1 is no prior, as for the others.
    flat = {"initial_probs_concentration": 1.0, "transition_matrix_concentration": 1.0}
    if tables:
        model = CategoricalHMM(len(start), len(tables), tables[0].shape[1], **flat)
        params, props = model.initialize(**chain, emission_probs=jnp.stack(tables, axis=1))
        records = jnp.asarray(np.stack([column for *_, column in w.sensors], axis=1)[rows])
    else:
        model = DiagonalGaussianHMM(len(start), w.values.shape[1], **flat)
        normals = {"emission_means": jnp.asarray(w.means), "emission_scale_diags": jnp.asarray(w.sds)}
        params, props = model.initialize(**chain, **normals)
        records = jnp.asarray(w.values[rows])

    def em(p: Any, records: Any) -> Any:
        statistics, _ = jax.vmap(lambda record: model.e_step(p, record))(records)
        return model.m_step(p, props, statistics, model.initialize_m_step_state(p, props))[0]

    def timed(function: Callable) -> Callable[[], Any]:
        compiled = jax.jit(function).lower(params, records).compile()
        return lambda: jax.block_until_ready(compiled(params, records))

    def each(function: Callable) -> Callable[[], Any]:
        return timed(jax.vmap(function, in_axes=(None, 0)))

    def updated(p: Any) -> np.ndarray:
        moves = p.transitions.transition_matrix if len(w.shape) == 1 else []
        return np.append(w.first_chain(np.asarray(p.initial.probs)), moves)

    return {
        "likelihood": (each(model.marginal_log_prob), lambda scores: np.asarray(scores, float).sum()),
        "smoothing": (
            each(lambda p, record: model.smoother(p, record).smoothed_probs),
            lambda weights: w.first_chain(np.asarray(weights).reshape(w.rows, -1)),
        ),
        "decoding": (
            each(model.most_likely_states),
            lambda path: np.unravel_index(np.ravel(path), w.shape)[0],
        ),
        "EM pass": (timed(em), updated),
    }
