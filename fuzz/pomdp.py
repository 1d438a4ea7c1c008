"""Fuzz the reader of Cassandra's .pomdp files."""

from harness import LIMITS, fuzz, text, trspn

PREAMBLE = "discount: 0.9\nvalues: cost\nstates: a b c\nactions: 2\nobservations: x y\n"
SEEDS = [
    PREAMBLE + "start: 0.5 0.25 0.25\nT: 0 identity\nT: 1 uniform\nO: * uniform\nR: * : a : * : * -1\n",
    PREAMBLE + "start exclude: a\nT: * : * reset\nO: * : * : x 1\nR: 0 : b\n1 2\n3 4\n5 6 # matrix\n",
    PREAMBLE + "start: 2\nT: *\n1 0 0\n0 1 0\n.3333 .3333 .3333\nO: * : * 0.5 0.5\nR: 1 : 0 : c 1e3 -2\n",
]
WORDS = ["start", "include", "exclude", "uniform", "identity", "reset", "reward", "T:", "O:", "R:", "*", ":"]
WORDS += ["1e999", "nan", "-1", "0.5", "99999", "#"]

fuzz(lambda data: trspn.loads(text(data), limits=LIMITS, format="pomdp"), SEEDS, WORDS)
