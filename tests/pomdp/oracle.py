"""A spec as a flat POMDP over whole slices, from the scalar interpreter and scipy alone."""

import bisect
import itertools
import math
from collections import defaultdict
from functools import cache

import numpy as np
from scipy import stats

from trspn_dsl.network import interpret
from trspn_dsl.network.expressions import Point

FAMILIES = {
    "normal": lambda x, mean, sd: stats.norm.cdf(x, mean, sd),
    "lognormal": lambda x, mu, sigma: stats.lognorm.cdf(x, sigma, scale=math.exp(mu)),
    "gamma": lambda x, shape, rate: stats.gamma.cdf(x, shape, scale=1 / rate),
    "poisson": lambda x, rate: stats.poisson.cdf(x - 0.5, rate),
    "negbinomial": lambda x, mean, size: stats.nbinom.cdf(x - 0.5, size, size / (size + mean)),
    "binomial": lambda x, n, p: stats.binom.cdf(x - 0.5, n, p),
}


class Oracle:
    """A slice is a frozenset of (name, position) pairs, and a belief maps slices to unnormalised masses."""

    def __init__(self, model, inputs=None):
        self.network, self.params, self.inputs = model.network, model.params, inputs or {}
        self.actions = self.network.named("action")
        sizes = [range(len(self.network.domain(name))) for name in self.actions]
        self.action_sets = [frozenset(zip(self.actions, at)) for at in itertools.product(*sizes)]
        self.parts = list(dict.fromkeys(reward.name for reward in self.network.rewards))
        self.outcomes, self.row = cache(self.outcomes), cache(self.row)

    def context(self, parents, t, before, now):
        values = {p: (before if p.lag == "prev" else now).get(p.variable, 0) for p in parents}
        return interpret.Context(self.network, self.params, t, values)

    def row(self, rule, t, parents):
        context = interpret.Context(self.network, self.params, t, dict(parents))
        variable = self.network.variables[rule.children[0]]
        if variable.domain:
            return interpret.probabilities(rule, context)
        result = interpret.matching_case(rule, context).result
        if isinstance(result, Point):
            interval = bisect.bisect_right(variable.cuts, interpret.evaluate(result.value, context))
            return np.eye(len(variable.cuts) + 1)[interval]
        arguments = [interpret.evaluate(argument, context) for argument in result.arguments]
        return np.diff(FAMILIES[result.name](np.array(variable.cuts), *arguments), prepend=0, append=1)

    def draw(self, rules, t, before, known):
        worlds = [(known, 1.0)]
        for rule in rules:
            worlds = [
                (now | {rule.children[0]: position}, mass * p)
                for now, mass in worlds
                for position, p in enumerate(
                    self.row(rule, t, tuple(self.context(rule.parents, t, before, now).parents.items()))
                )
                if p > 0
            ]
        return worlds

    def rules(self, t, actions):
        stage = self.network.later if t else self.network.first
        return [rule for rule in stage if (rule.children[0] in self.actions) == actions]

    def outcomes(self, t, before):
        """Each slice t that may follow `before`, with its probability and its transition rewards."""
        given = {name: v[t] if isinstance(v, list) else v for name, v in self.inputs.items()}
        worlds = self.draw(self.rules(t, False), t, dict(before), given)
        earn = "transition" if t else "nothing"
        return [(frozenset(now.items()), p, self.earned(earn, t, dict(before), now)) for now, p in worlds]

    def earned(self, timing, t, before, now):
        total = np.zeros(len(self.parts))
        for reward in self.network.rewards:
            if reward.timing == timing:
                context = self.context(reward.parents, t, before, now)
                total[self.parts.index(reward.name)] += interpret.amount(reward, context)
        return total

    def seen(self, t, action):
        shown = [
            r.variable
            for r in self.network.reveals
            if interpret.evaluate(
                r.condition if t else r.initially, self.context(r.parents, t, dict(action), {})
            )
        ]
        return {*self.network.named("observed"), *shown}

    def step(self, t, belief, action):
        """The beliefs of slice t + 1 by what is seen, and each part's expected reward on the way."""
        beliefs, earned = defaultdict(lambda: defaultdict(float)), np.zeros(len(self.parts))
        names = self.seen(t + 1, action)
        for before, mass in belief.items():
            if t >= 0:
                earned += mass * self.earned("slice", t, {}, dict(before | action))
            for now, p, amounts in self.outcomes(t + 1, before | action):
                beliefs[frozenset(item for item in now if item[0] in names)][now] += mass * p
                earned += mass * p * amounts
        return beliefs, earned

    def start(self):
        return self.step(-1, {frozenset(): 1.0}, frozenset())[0]

    def allowed(self, t, belief):
        now = next(iter(belief))
        return [
            number
            for number, action in enumerate(self.action_sets)
            if all(
                interpret.evaluate(r.condition, self.context(r.parents, t, {}, dict(now | action)))
                for r in self.network.requirements
            )
        ]

    def final(self, belief):
        return sum(
            mass * self.earned("final", self.network.horizon, {}, dict(now)) for now, mass in belief.items()
        )

    def best(self, t=-1, belief=None):
        """The optimal value, by trying every plan."""
        if t < 0:
            return sum(self.best(0, belief) for belief in self.start().values())
        if t == self.network.horizon:
            return self.final(belief).sum()
        steps = (self.step(t, belief, self.action_sets[number]) for number in self.allowed(t, belief))
        return max(
            earned.sum() + self.network.discount * sum(self.best(t + 1, b) for b in beliefs.values())
            for beliefs, earned in steps
        )

    def value(self, choose):
        """Each part's total where `choose(t, slice)` sets some actions and the others follow their rules."""
        masses = {now: mass for belief in self.start().values() for now, mass in belief.items()}
        total = np.zeros(len(self.parts))
        for t in range(self.network.horizon):
            following = defaultdict(float)
            for now, mass in masses.items():
                chosen = choose(t, dict(now))
                rules = [rule for rule in self.rules(t, True) if rule.children[0] not in chosen]
                before = {name[5:]: at for name, at in now if name.startswith("then ")}
                own = {name: at for name, at in now if not name.startswith("then ")}
                for whole, p in self.draw(rules, t, before, own | chosen):
                    action = frozenset((name, whole[name]) for name in self.actions)
                    beliefs, earned = self.step(t, {frozenset(own.items()): mass * p}, action)
                    total += self.network.discount**t * earned
                    read = {
                        p.variable for rule in self.rules(1, True) for p in rule.parents if p.lag == "prev"
                    }
                    then = frozenset((f"then {name}", whole[name]) for name in read)
                    for belief in beliefs.values():
                        for later, weight in belief.items():
                            following[later | then] += weight
            masses = following
        return total + self.network.discount**self.network.horizon * self.final(masses)
