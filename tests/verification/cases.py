"""Awkward records for random models, and the moments that enumeration gives their real variables."""

import math
from dataclasses import replace

import numpy as np

import trspn_dsl as trspn
from trspn_dsl.network.estimates import Estimates
from trspn_dsl.network.expressions import Mixture
from trspn_dsl.network.interpret import evaluate, matching_case, result_log_density
from trspn_dsl.network.ir import Split
from trspn_dsl.network.mixtures import own_unknowns, split_network
from trspn_dsl.rspn.evidence import Record, Tables
from trspn_dsl.verification.enumeration import Joint, joint_size
from trspn_dsl.verification.samples import blanked, guess_params, whole_records

TOLERANCE = 1e-10


def assert_agree(gaps, scores=()):
    """A posterior is the exponential of a difference of logs, so records with huge `scores` hold fewer digits."""
    tolerance = max(TOLERANCE, 1e-14 * max((abs(score) for score in scores if score > -math.inf), default=0))
    assert [gap for gap in gaps if gap.size > tolerance] == []


def predict_joint(tables, record, t, name):
    """Given the earlier rows and row t's inputs. An action also has the row's other cells, but no action."""
    network = tables.network
    roles = ("action",) if network.variables[name].role == "action" else ("hidden", "observed", "action")
    unseen = [(other, t) for role in roles for other in network.named(role) if other not in network.given]
    return Joint(tables, record.head(t + 1).without(network, unseen))


def valued_model(text, rng):
    """The spec's model, with some leaves split into mixtures and a random value for each unknown."""
    network = trspn.loads(text).network
    splits = [
        Split(key, number, tuple(cell), int(rng.integers(2, 4)))
        for key, rule in network.rules.items()
        for number, case in enumerate(rule.cases)
        for parameter in own_unknowns(network, rule, case)[:1]
        for cell in np.argwhere(parameter.unknown)[:1, : len(network.finite_parents(rule))].tolist()
        if rng.random() < 0.5
    ]
    model = trspn.Model(split_network(network, splits))
    return replace(model, estimates=Estimates(guess_params(model, rng)))


def sharpened(model, rng):
    """The model with its learned values pushed to extremes, under which ordinary records underflow."""
    values = dict(model.estimates.values)
    for name, parameter in model.network.parameters.items():
        value, unknown = values[name], parameter.unknown
        tiny = 10.0 ** -rng.choice([0, 0, 30, 120, 200, 290], value.shape)
        if parameter.kind == "dist":
            shares = unknown * tiny
            shares = shares / np.maximum(shares.sum(-1, keepdims=True), 1e-300)
            extreme = shares * (unknown * value).sum(-1, keepdims=True)
        else:
            extreme = value * {"prob": tiny, "real": 8, "positive": 0.1, "covariance": 0.01}[parameter.kind]
        values[name] = np.where(unknown, extreme, value)
    return replace(model, estimates=Estimates(values))


def tables_of(model):
    return Tables(model.network, model.params)


def awkward_records(model, rng, label_sets=True, lengths=(1, 2, 3, 4), most=2000):
    """Ragged records. Each column is complete, absent or patchy; some cells are far out, or wrong."""
    network = model.network
    ruled = [name for name in network.variables if name not in network.given]
    chances = {
        name: rng.choice(
            [1, 1, 1, 0.6, 0] if network.variables[name].role == "hidden" else [0, 0, 0.3, 0.3, 1]
        )
        for name in ruled
    }
    far, wrong, vague = rng.choice([0, 0, 0.3]), rng.choice([0, 0, 0.1]), rng.choice([0, 0.3]) * label_sets
    records = []
    for record in whole_records(network, model.params, rng.choice(lengths, rng.integers(1, 6)).tolist(), rng):
        labels = {name: list(column) for name, column in record.labels.items()}
        numbers = {name: list(column) for name, column in record.numbers.items()}
        for name in ruled:
            for t in range(record.length):
                if name in numbers and rng.random() < far:
                    signs = [1] if network.variables[name].kind == "count" else [1, 1, -1]
                    numbers[name][t] = float(rng.choice([0, 25, 40, 60, 300]) * rng.choice(signs))
                if name in labels and rng.random() < wrong:
                    labels[name][t] = (int(rng.integers(len(network.domain(name)))),)
                if name in labels and len(network.domain(name)) > 2 and rng.random() < vague:
                    other = int(rng.integers(len(network.domain(name))))
                    labels[name][t] = tuple(sorted({*labels[name][t], other}))
        record = blanked(network, Record(record.length, labels, numbers), rng, chances, math.inf)
        while record.length > 1 and joint_size(record) > most:
            record = record.head(record.length - 1)
        records.append(record)
    return records


def mean_and_sd(joint, name, t):
    """Of a real or count cell, under the joint's posterior and given the cell's recorded fellow members."""
    record, network = joint.record, joint.network
    if not math.isnan(record.numbers[name][t]):
        return record.numbers[name][t], 0.0
    rule = next(rule for rule in (network.later if t else network.first) if name in rule.children)
    values, member = (
        np.array([record.numbers[child][t] for child in rule.children]),
        rule.children.index(name),
    )
    posterior, parts = joint.marginal(joint.family(rule, t)), []
    for cell in map(tuple, np.argwhere(posterior > 0).tolist()):
        context = joint.tables.context(rule, t, cell, record)
        result = matching_case(rule, context).result
        mixed = [(1.0, result)]
        if isinstance(result, Mixture):
            total = result_log_density(result, context, values)
            mixed = [
                (
                    evaluate(weight, context) * math.exp(result_log_density(part, context, values) - total),
                    part,
                )
                for weight, part in zip(result.weights, result.components)
            ]
        for share, family in mixed:
            arguments = [evaluate(argument, context) for argument in family.arguments]
            parts.append((posterior[cell] * share, *_moments(family.name, arguments, values, member)))
    weights, means, variances = np.array(parts).T
    mean = weights @ means
    return mean, math.sqrt(weights @ (variances + (means - mean) ** 2))


def _moments(family, arguments, values, member):
    if family == "mvnormal":
        d, known = len(values), ~np.isnan(values)
        mean, covariance = np.array(arguments[:d]), np.reshape(arguments[d:], (d, d))
        slopes = np.linalg.solve(covariance[known][:, known], covariance[known, member])
        return mean[member] + slopes @ (values - mean)[known], covariance[
            member, member
        ] - slopes @ covariance[known, member]
    a, b = arguments[0], arguments[-1]
    if family == "lognormal":
        return math.exp(a + b * b / 2), math.expm1(b * b) * math.exp(2 * a + b * b)
    return {
        "normal": (a, b * b),
        "gamma": (a / b, a / b / b),
        "poisson": (a, a),
        "negbinomial": (a, a + a * a / b),
    }[family]
