"""A small model whose labels look like code, and what is made from it, once for all tests."""

import json
from functools import cache
from html.parser import HTMLParser

import trspn_dsl as trspn
from trspn_dsl import report

STATES = ["<script>", "=1+1"]
SIGNS = ["'''", '"]; x->y', "$\\frac$"]
CARES = ["&lt;\\N", "</svg><u>"]
HEADING = "</title><u>{{ 7 * 7 }}"


def members(labels):
    return ", ".join(map(json.dumps, labels))


SPEC = f"""# --><u>Notes</u>
model {json.dumps(HEADING)}
horizon 3
hidden state : {{{members(STATES)}}}
observed sign : {{{members(SIGNS)}}}
action care : {{{members(CARES)}}}
param price = 1
initial state ~ uniform
state | prev(state) ~ {{prev(state): 0.9, else: rest}}
sign | state {{
    "<script>" -> [0.8, 0.1, 0.1]
    else       -> ?([0.1, 0.1, 0.8])
}}
care | sign ~ bernoulli(0.7 if sign == "\'\'\'" else 0.2)
reward gain | state, care = 3 * ((state == "=1+1") == (care == "</svg><u>")) - price
"""


@cache
def records():
    table = trspn.loads(SPEC.replace("?([0.1, 0.1, 0.8])", "[0.1, 0.2, 0.7]")).sample(60, 3, seed=0)
    return table.assign(id=[f"MRN-{7000 + number}" for number in table["id"]], ward="Ward-Nine")


@cache
def fit():
    return trspn.loads(SPEC).fit(records(), restarts=1, seed=0)


@cache
def plan():
    return fit().model.solve()


@cache
def page():
    return report.report_html(fit().model, records(), plan())


class Parsed(HTMLParser):
    """A page's `tags`, the values of its `attributes`, and its `texts`."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.texts += [" ".join(data.split())] * bool(data.strip())
