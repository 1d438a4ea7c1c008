"""Making the IR's calls, with constants folded and long chains kept shallow."""

import math
from collections.abc import Sequence
from functools import reduce

from ..errors import Span
from ..syntax.codes import Code
from ..syntax.reporting import Fault
from .expressions import Call, Expr, Number
from .interpret import Undefined, apply, written

# Chains up to this long are computed strictly from left to right.
SHORT_CHAIN = 16
INVERSES = {"+": "-", "*": "/"}


def call(function: str, *arguments: Expr, blame: Span | None = None) -> Expr:
    """Constants without a finite result are a fault at `blame`; without one they are left to the run."""
    numbers = [argument.value for argument in arguments if isinstance(argument, Number)]
    if len(numbers) < len(arguments):
        return Call(function, arguments)
    try:
        value = apply(function, numbers)
    except Undefined:
        value = math.nan
    if math.isfinite(value):
        return Number(value + 0.0)
    if blame is None:
        return Call(function, arguments)
    overflow = math.isinf(value) and all(numbers) and function != "logit"
    title = f"{written(function, numbers)} {'is too large a number' if overflow else 'has no finite value'}"
    raise Fault(
        Code.UNDEFINED,
        blame,
        title,
        "numbers are 64-bit floats, and reach about 1.8e308" * overflow or "check the operands",
    )


def chain(operators: Sequence[str], operands: Sequence[Expr], blame: Span | None = None) -> Expr:
    """Operators of one precedence. A long run becomes a balanced tree, which later stages can recurse over."""
    if len(operands) <= SHORT_CHAIN or "%" in operators:
        steps = zip(operators, operands[1:])
        return reduce(lambda left, step: call(step[0], left, step[1], blame=blame), steps, operands[0])
    joiner = {"-": "+", "/": "*"}.get(operators[0], operators[0])
    signed = list(zip([joiner, *operators], operands))
    direct = _balanced(joiner, [operand for sign, operand in signed if sign == joiner], blame)
    inverse = [operand for sign, operand in signed if sign != joiner]
    return (
        call(INVERSES[joiner], direct, _balanced(joiner, inverse, blame), blame=blame) if inverse else direct
    )


def _balanced(function: str, operands: Sequence[Expr], blame: Span | None) -> Expr:
    if len(operands) == 1:
        return operands[0]
    half = len(operands) // 2
    parts = (_balanced(function, part, blame) for part in (operands[:half], operands[half:]))
    return call(function, *parts, blame=blame)
