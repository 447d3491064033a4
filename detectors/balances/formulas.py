"""The language of KPIs and balances: numbers, {names}, + - * / ^, brackets and a few functions.

A formula is parsed into steps for a stack, and never run as Python. Each value carries its derivatives, which is all
that error propagation and reconciliation need.
"""

import math
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

LONGEST = 10_000  # characters
DEEPEST = 32  # brackets, signs and powers within each other

Slopes = dict[str, float]  # the derivative by each name


class Undefined(ArithmeticError):
    """The formula has no value here. The message is the reason."""


def _power(base: float, exponent: float) -> tuple[float, float, float]:
    value = math.pow(base, exponent)
    if base:
        return value, exponent * value / base, value * math.log(base) if base > 0 else math.nan
    return value, float(exponent == 1) if exponent >= 1 else math.inf, 0.0


# Each gives the value, and then its derivative by each argument.
_OPERATIONS: dict[str, Callable[..., tuple[float, ...]]] = {
    "+": lambda a, b: (a + b, 1, 1),
    "-": lambda a, b: (a - b, 1, -1),
    "*": lambda a, b: (a * b, b, a),
    "/": lambda a, b: (a / b, 1 / b, -a / b / b),
    "^": _power,
    "negative": lambda a: (-a, -1),
    "abs": lambda a: (abs(a), math.copysign(1, a)),
    "sqrt": lambda a: _power(a, 0.5)[:2],
    "exp": lambda a: (math.exp(a), math.exp(a)),
    "ln": lambda a: (math.log(a), 1 / a),
    "log10": lambda a: (math.log10(a), 1 / a / math.log(10)),
    "min": lambda a, b: (min(a, b), a <= b, a > b),
    "max": lambda a, b: (max(a, b), a >= b, a < b),
}
FUNCTIONS = {"abs": 1, "sqrt": 1, "exp": 1, "ln": 1, "log10": 1, "min": 2, "max": 2}  # and their arguments
_TOKEN = re.compile(r"\{[^{}]*\}|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|\w+|\*\*|\S")
_AS_TYPESET = {"**": "^", "×": "*", "·": "*", "÷": "/", "−": "-", "–": "-"}


class _Operation(NamedTuple):
    name: str
    arguments: int


class Formula(NamedTuple):
    """`steps` are in the order of a stack: a number, a name to look up, or an operation on the last results."""

    steps: tuple[float | str | _Operation, ...]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(step for step in self.steps if isinstance(step, str)))

    def evaluate(self, values: Mapping[str, float]) -> tuple[float, Slopes]:
        """
        >>> parse_formula("100 * {gas} / {feed}").evaluate({"gas": 3.0, "feed": 2.0})
        (150.0, {'gas': 50.0, 'feed': -75.0})
        """
        stack: list[tuple[float, Slopes]] = []
        for step in self.steps:
            if isinstance(step, _Operation):
                stack[-step.arguments :] = [_apply(step.name, stack[-step.arguments :])]
            else:
                stack.append((float(values[step]), {step: 1.0}) if isinstance(step, str) else (step, {}))
        return stack[0]


def equal_to(name: str, value: float) -> Formula:
    """The equation `{name} = value`."""
    return Formula((name, value, _Operation("-", 2)))


def _apply(name: str, arguments: list[tuple[float, Slopes]]) -> tuple[float, Slopes]:
    numbers = [number for number, _ in arguments]
    try:
        value, *partials = _OPERATIONS[name](*numbers)
    except ZeroDivisionError:
        raise Undefined("division by zero") from None
    except ValueError:
        raise Undefined(f"{name} is not defined for {' and '.join(f'{number:g}' for number in numbers)}") from None
    except OverflowError:
        value = math.inf
    if not math.isfinite(value):
        raise Undefined("the result is too large")
    slopes: Slopes = {}
    for partial, (_, inner) in zip(partials, arguments, strict=True):
        for key, slope in inner.items():
            slopes[key] = slopes.get(key, 0.0) + partial * slope
    return value, slopes


@lru_cache(maxsize=4096)
def parse_formula(text: str, *, equation: bool = False) -> Formula:
    """An equation becomes its left side less its right. Raises ValueError, with the cause and the cure."""
    if len(text) > LONGEST:
        raise ValueError(f"it has {len(text):,} characters, and the limit is {LONGEST:,}: shorten it")
    parser = _Parser(text)
    parser.sum()
    if equation:
        parser.expect("=", 'a balance is an equation, such as "{FT1} = {FT2} + {FT3}"')
        parser.sum()
        parser.steps.append(_Operation("-", 2))
    parser.expect("", "join the parts with + - * / or ^")
    formula = Formula(tuple(parser.steps))
    if not formula.names:
        raise ValueError("it names no tag: write tags in braces, as in {FT1}")
    return formula


class _Parser:
    """One method for each level of precedence, from the loosest."""

    def __init__(self, text: str) -> None:
        self.steps: list[float | str | _Operation] = []
        tokens = [(_AS_TYPESET.get(found[0], found[0]), found.start()) for found in _TOKEN.finditer(text)]
        self._ahead = [("", len(text)), *reversed(tokens)]
        self._depth = 0

    def sum(self) -> None:
        self._chain(("+", "-"), self._product)

    def expect(self, token: str, cure: str) -> None:
        if self._next != token:
            raise self._mistake(cure)
        self._ahead.pop()

    @property
    def _next(self) -> str:
        return self._ahead[-1][0]

    def _take(self, *tokens: str) -> str:
        return self._ahead.pop()[0] if self._next in tokens else ""

    def _chain(self, operators: tuple[str, ...], operand: Callable[[], None]) -> None:
        operand()
        while operator := self._take(*operators):
            operand()
            self.steps.append(_Operation(operator, 2))

    def _product(self) -> None:
        self._chain(("*", "/"), self._signed)

    def _signed(self) -> None:
        self._depth += 1
        if self._depth > DEEPEST:
            raise ValueError(f"it is nested more than {DEEPEST} deep: write it with fewer brackets")
        if sign := self._take("+", "-"):
            self._signed()
            self.steps += [_Operation("negative", 1)] * (sign == "-")
        else:
            self._atom()
            if self._take("^"):
                self._signed()
                self.steps.append(_Operation("^", 2))
        self._depth -= 1

    def _atom(self) -> None:
        token = self._next
        if token == "(":
            self._bracketed(1)
        elif self._take(*FUNCTIONS):
            self._bracketed(FUNCTIONS[token])
            self.steps.append(_Operation(token, FUNCTIONS[token]))
        elif token.endswith("}") and token[1:-1].strip():
            self.steps.append(self._take(token)[1:-1].strip())
        elif re.match(r"\.?[0-9]", token) and math.isfinite(float(token)):
            self.steps.append(float(self._take(token)))
        elif token.isidentifier():
            raise self._mistake(f"write a tag in braces, as in {{{token[:40]}}}; functions are {', '.join(FUNCTIONS)}")
        else:
            raise self._mistake("write a number, a {tag} or a bracket there")

    def _bracketed(self, parts: int) -> None:
        self.expect("(", "a function's arguments stand in brackets")
        self.sum()
        for _ in range(1, parts):
            self.expect(",", f"this function takes {parts} arguments")
            self.sum()
        self.expect(")", "close the bracket")

    def _mistake(self, cure: str) -> ValueError:
        token, position = self._ahead[-1]
        cure = _CURES.get(token, cure)
        return ValueError(f"{token[:40]!r} at character {position + 1}: {cure}" if token else f"it ends early: {cure}")


_CURES = {
    ",": "write decimals with a point",
    "%": "write a share as a number, such as 0.55, or divide by 100",
    "=": "a KPI has no equals sign, and a balance has one",
    "{": "close the brace after the tag's name",
}
