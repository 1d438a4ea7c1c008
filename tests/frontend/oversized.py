"""Specs past a limit: the text, the line that must be named, and words that the message must hold."""

BASE = "observed x : bool\nx ~ uniform\n"


def _chain(step, length):
    steps = "".join(f"param p{i} = {step.format(f'p{i - 1}')}\n" for i in range(1, length))
    return f"{BASE}param p0 = 1\n{steps}"


def _members(count):
    return ", ".join(f"a[{i}]" for i in range(1, count + 1))


OVERSIZED = {
    "tower": (BASE + "const K = 9^9^9", 3, "too large"),
    "tower as a range": (BASE + "input z : 1..9^9^9", 3, "too large"),
    "billion turns": (BASE + "for i in 1..1e9 {\nreward r = i\n}", 3, "`i`"),
    "empty billion turns": (BASE + "for i in 1..1e9 {\n}", 3, "`i`"),
    "nested turns": (BASE + "for i in 1..999 {\nfor j in 1..999 {\nreward r = i\n}\n}", 4, "`j`"),
    "long body": (BASE + "for i in 1..9999 {\nreward r = " + "i + " * 5000 + "1\n}", 3, "`i`"),
    "brackets": (BASE + "const K = " + "(" * 10_000 + "1" + ")" * 10_000, 3, "nesting"),
    "open brackets": (BASE + "const K = " + "[" * 10_000, 3, "`[`"),
    "signs": (BASE + "const K = " + "-" * 10_000 + "1", 3, "nesting"),
    "powers": (BASE + "const K = " + "1^" * 10_000 + "1", 3, "nesting"),
    "branches": (BASE + "reward r = " + "1 if t > 1 else " * 2000 + "1", 3, "nesting"),
    "remainders": (BASE + "reward r = " + "t % " * 10_000 + "1", 3, "nesting"),
    "loops in loops": (BASE + "for i in 1..1 {\n" * 2000 + "}\n" * 2000, 103, "nesting"),
    "doubling formulas": (_chain("{0} + {0}", 200), 19, "`p16`"),
    "deep formulas": (_chain("exp({0})", 2000), 54, "`p51`"),
    "domain": (BASE + "input z : 1..1e12", 3, "`z`"),
    "array": (BASE + "input a[1..9999, 1..9999] : bool", 3, "`a`"),
    "parameter": (BASE + "param p[1..9999, 1..9999, 1..9999] = ?", 3, "`p`"),
    "derived parameter": (BASE + "param p[1..999, 1..999] = t", 3, "`p`"),
    "table": (f"input a[1..40] : bool\nobserved x : bool\nx | {_members(40)} ~ ?", 3, "a[40]"),
    "transitions": ("hidden z : 1..50000\ninitial z ~ ?\nz | prev(z) ~ ?", 3, "prev(z)"),
    "horizon": (BASE + "horizon 1e12", 3, "slices"),
}
