"""Not a library as it ships: JAX code written for each workload round dynamax's message passing, in float32.

It is jitted and vmapped, with compile time left out. The emissions are fused, and the E-step's counts are matrix
products. Ragged records are padded with blanks, in batches of similar length.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.hidden_markov_model import hmm_filter, hmm_posterior_mode, hmm_smoother

from ..workloads import Workload
from . import Tasks


def tasks(w: Workload) -> Tasks:
    start, transitions, tables = w.flat()
    params = jax.tree.map(
        jnp.asarray, {"start": start, "moves": transitions, "tables": tables, "normals": (w.means, w.sds)}
    )
    places, batches = w.batches(np.ceil(np.log2(w.lengths))), []
    for rows, live in places:
        values = None if w.values is None else np.where(live[..., None], w.values[rows], np.nan)
        inputs = None if w.inputs is None else w.inputs[rows]
        batch = {"live": live, "x": values, "u": inputs, "y": [column[rows] for *_, column in w.sensors]}
        batches.append(jax.tree.map(jnp.asarray, batch))
    gaps = w.has_blanks or len(set(w.lengths)) > 1

    def chain(p: dict, record: dict) -> tuple[Any, Any, Any]:
        logs = sum(jnp.log(table).T[y] for table, y in zip(p["tables"], record["y"]))
        if record["x"] is not None:
            for x, mean, sd in zip(record["x"].T, *(argument.T for argument in p["normals"])):
                term = -0.5 * ((x[:, None] - mean) / sd) ** 2 - jnp.log(sd * np.sqrt(2 * np.pi))
                logs += jnp.where(jnp.isnan(term), 0, term) if gaps else term
        return p["start"], p["moves"][0] if record["u"] is None else p["moves"][record["u"][1:]], logs

    def statistics(p: dict, batch: dict) -> dict:
        posterior = jax.vmap(lambda r: hmm_smoother(*chain(p, r)))(batch)
        weights, predicted = posterior.smoothed_probs * batch["live"][..., None], posterior.predicted_probs
        before, ratio = (
            posterior.filtered_probs[:, :-1],
            jnp.where(predicted > 0, weights / predicted, 0)[:, 1:],
        )
        if batch["u"] is None:
            moves = jnp.einsum("sti,stj->ij", before, ratio)[None]
        else:
            moves = jnp.einsum(
                "stu,sti,stj->uij", jax.nn.one_hot(batch["u"][:, 1:], len(transitions)), before, ratio
            )
        features = [jax.nn.one_hot(y, table.shape[1]) for y, table in zip(batch["y"], tables)]
        if batch["x"] is not None:
            x = jnp.nan_to_num(batch["x"])
            features += [1.0 - jnp.isnan(batch["x"]), x, x * x]
        sums = [jnp.einsum("sti,stf->if", weights, feature) for feature in features]
        return {"start": weights[:, 0].sum(0), "moves": moves * p["moves"], "sums": sums}

    def em(p: dict, batches: list) -> tuple:
        total = jax.tree.map(lambda *parts: sum(parts), *(statistics(p, batch) for batch in batches))
        rows = [
            x / x.sum(-1, keepdims=True)
            for x in (total["start"], total["moves"], *total["sums"][: len(tables)])
        ]
        if tables:
            return tuple(rows)
        weight, first, second = total["sums"]
        return *rows, first / weight, second / weight - (first / weight) ** 2

    def timed(function: Callable) -> Callable[[], Any]:
        compiled = jax.jit(function).lower(params, batches).compile()
        return lambda: jax.block_until_ready(compiled(params, batches))

    def each(function: Callable) -> Callable[[], Any]:
        return timed(
            lambda p, batches: [jax.vmap(lambda r: function(*chain(p, r)))(batch) for batch in batches]
        )

    def by_row(parts: list) -> np.ndarray:
        result = np.empty((w.rows, *parts[0].shape[2:]), parts[0].dtype)
        for part, (rows, live) in zip(parts, places):
            result[rows[live]] = np.asarray(part)[live]
        return result

    return {
        "likelihood": (
            each(lambda *a: hmm_filter(*a).marginal_loglik),
            lambda parts: sum(np.asarray(part, float).sum() for part in parts),
        ),
        "smoothing": (
            each(lambda *a: hmm_smoother(*a).smoothed_probs),
            lambda parts: w.first_chain(by_row(parts)),
        ),
        "decoding": (each(hmm_posterior_mode), lambda parts: np.unravel_index(by_row(parts), w.shape)[0]),
        "EM pass": (
            timed(em),
            lambda p: np.append(w.first_chain(np.asarray(p[0])), p[1] if len(w.shape) == 1 else []),
        ),
    }
