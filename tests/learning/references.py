"""Published maximum log-likelihoods of hidden Markov models: the file, the spec, and the value."""

CHAIN = "hidden z : 1..{k}\ninitial z ~ ?\nz | prev(z) ~ ?\n"
EARTHQUAKES = CHAIN + 'observed quakes : count from "count"\nquakes | z ~ poisson(?)'
GEYSER = CHAIN + "observed waiting : real\nwaiting | z ~ normal(?, ?)"
RESPONSES = "observed rt : real\nobserved corr : {inc, cor}\nrt | z ~ normal(?, ?)\ncorr | z ~ ?\n"
PAYOFF = """
hidden z : 1..2
input Pacc : real
initial z ~ ?
z | prev(z), prev(Pacc) ~ softmax([0, ? + ? * prev(Pacc)])
"""
TOENAIL = """
hidden z : 1..2
input treatment : {itraconazole, terbinafine} static
observed severe : bool
initial z ~ ?
z | prev(z), treatment ~ ?
severe | z ~ ?
"""
PSID = """
hidden z : 1..2
observed fertility, employed : bool
param wave[1..6, 1..2] : dist(1..2) = ?
initial z ~ ?
z | prev(z) ~ wave[t, prev(z)]
fertility, employed | z ~ ?
"""

REFERENCES = {
    "earthquakes-2": ("earthquakes.csv", EARTHQUAKES.format(k=2), -341.8787),
    "earthquakes-3": ("earthquakes.csv", EARTHQUAKES.format(k=3), -328.5275),
    "geyser-2": ("geyser.csv", GEYSER.format(k=2), -1092.3995),
    "geyser-3": ("geyser.csv", GEYSER.format(k=3), -1050.3263),
    "speed": ("speed.csv", CHAIN.format(k=2) + RESPONSES, -296.1078),
    "speed-payoff": ("speed.csv", PAYOFF + RESPONSES, -248.972),
    "toenail": ("toenail.csv", TOENAIL, -551.3094),
    "psid": ("psid.csv", PSID, -6900.447),
}
