"""Fuzz the reader of POMDPX files.

Few mutations of XML stay well-formed. An input that does not begin with `<` is therefore a list of the
words that fill a valid document's gaps, so that the search reaches the checks behind the XML parser.
"""

from harness import LIMITS, fuzz, text, trspn


def function(tag: str, table: str) -> str:
    entry = f"<Entry><Instance>{{}}</Instance><{table}>{{}}</{table}></Entry>"
    return (
        f'<{tag}><Var>{{}}</Var><Parent>{{}}</Parent><Parameter type="{{}}">{entry * 2}</Parameter></{tag}>\n'
    )


PROBABILITIES = function("CondProb", "ProbTable")
DOCUMENT = f"""<pomdpx version="1.0"><Discount>{{}}</Discount><Variable>
<StateVar vnamePrev="{{}}" vnameCurr="{{}}" fullyObs="{{}}"><ValueEnum>{{}}</ValueEnum></StateVar>
<StateVar vnamePrev="y0" vnameCurr="y1"><NumValues>{{}}</NumValues></StateVar>
<ObsVar vname="{{}}"><NumValues>2</NumValues></ObsVar>
<ActionVar vname="a"><NumValues>2</NumValues></ActionVar>
<RewardVar vname="{{}}"/></Variable><InitialStateBelief>{PROBABILITIES}</InitialStateBelief>
<StateTransitionFunction>{PROBABILITIES * 2}</StateTransitionFunction>
<ObsFunction>{PROBABILITIES}</ObsFunction>
<RewardFunction>{function("Func", "ValueTable")}</RewardFunction></pomdpx>"""
GAPS = (
    "0.9|x0|x1|true|p q|2|o|r|x0 y0|null|TBL|- -|uniform|p -|0.3 0.2"
    "|x1|a x0|TBL|* - -|identity|a1 * *|0.5|y1|x1 y0|TBL|* * -|0.1 0.9|q 1 -|1 0"
    "|o|a y1|TBL|* - -|0.8 0.2 0.3 0.7|a0 s0 o1|0.2|r|a x0 o|TBL|- * *|1 -2|a1 p -|3 4"
)
WORDS = ["x0", "x1", "y0", "y1", "null", "identity", "uniform", "DD", "*", "-", "|", "1e999", "nan", "99999"]
WORDS += ["<DAG/>", "<Entry/>", "&amp;", "&#0;", "<!DOCTYPE", "<!ENTITY", "<![CDATA[", "]]>", 'xmlns="x"']


def filled(gaps: str) -> str:
    return DOCUMENT.format(*gaps.split("|"), *[""] * DOCUMENT.count("{}"))


def load(data: bytes) -> None:
    trspn.loads(text(data) if data[:1] == b"<" else filled(text(data)), limits=LIMITS, format="pomdpx")


load(GAPS.encode())
fuzz(load, [GAPS, filled(GAPS)], WORDS)
