"""From a solution back to a grammar's choices.

A grammar may spell a solution in other words than we do. So a space lists the solution's spellings, as nested
`Either`s, and `derive` finds one that the grammar has.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from moo_nas.programs.grammar import Grammar

MAX_SENTENCES = 50_000
"""A grammar with more derivations is not listed."""

MAX_READINGS = 5_000
"""Ways in which some text may begin a spelling. With more, that text is given up."""

Choices = tuple[tuple[int, int], ...]
"""A derivation, leftmost first: each rule with the number of its alternative."""


class Either:
    """Any one of these sequences of text and further `Either`s."""

    def __init__(self, *options: "str | Sequence[str | Either]") -> None:
        self.options = [(option,) if isinstance(option, str) else tuple(option) for option in options]


Rest = tuple[str | Either, ...]
Place = frozenset[Rest]
"""How far some text has got in the spellings: all that may still follow it."""

_END = "\0"


def derive(grammar: Grammar, spellings: Either, spaces_count: bool) -> Choices | None:
    """A derivation of one of the spellings. This is Earley's parser (1970), with places for positions."""

    @functools.cache
    def after(place: Place, character: str) -> Place:
        if character.isspace() and not spaces_count:
            return place
        rests = frozenset(onward for rest in place for onward in _after(rest, character, spaces_count))
        return rests if len(rests) <= MAX_READINGS else frozenset()

    start: Place = frozenset([(spellings, _END)])
    # An item is a rule, its alternative, how many symbols of that are read, and the places before and after those.
    Item = tuple[int, int, int, Place, Place]
    agenda: list[tuple[Item, Choices]] = []
    seen: set[Item] = set()
    waiting: dict[tuple[int, Place], list[tuple[Item, Choices]]] = defaultdict(list)
    finished: dict[tuple[int, Place], dict[Place, Choices]] = {}

    def advance(item: Item, place: Place, choices: Choices) -> None:
        rule, choice, read, origin, _ = item
        if place and (advanced := (rule, choice, read + 1, origin, place)) not in seen:
            seen.add(advanced)
            agenda.append((advanced, choices))

    def predict(rule: int, place: Place) -> None:
        if (rule, place) not in finished:
            finished[rule, place] = {}
            agenda.extend(((rule, choice, 0, place, place), ((rule, choice),)) for choice in distinct[rule][::-1])

    distinct = [_distinct(grammar, rule) for rule in range(len(grammar.rules))]
    predict(0, start)
    while agenda:
        item, choices = agenda.pop()
        rule, choice, read, origin, place = item
        symbols = grammar.rules[rule][choice].symbols
        if read == len(symbols):  # complete
            if (rule, origin) == (0, start) and after(place, _END):
                return choices
            finished[rule, origin].setdefault(place, choices)
            for user, before in waiting[rule, origin]:
                advance(user, place, before + choices)
        elif isinstance(symbol := symbols[read], str):  # scan
            advance(item, functools.reduce(after, symbol, place), choices)
        else:
            predict(symbol, place)
            waiting[symbol, place].append((item, choices))
            for end, inner in finished[symbol, place].items():
                advance(item, end, choices + inner)
    return None


def _after(rest: Rest, character: str, spaces_count: bool) -> Iterator[Rest]:
    """What may follow, if this starts with the character."""
    pending = [rest] if rest else []
    while pending:
        first, *others = pending.pop()
        if isinstance(first, Either):
            pending += [(*option, *others) for option in first.options]
        elif not (text := first if spaces_count else first.lstrip()):
            pending.append(tuple(others))
        elif text[0] == character:
            yield (text[1:], *others) if text[1:] else tuple(others)


def _distinct(grammar: Grammar, rule: int) -> list[int]:
    """The numbers of a rule's alternatives, less the repeats that only add weight."""
    first: dict[object, int] = {}
    for choice, alternative in enumerate(grammar.rules[rule]):
        first.setdefault(alternative.symbols, choice)
    return list(first.values())


def sentences(grammar: Grammar) -> dict[str, Choices] | None:
    """Every sentence with a derivation of it, unless there are too many."""
    reached = [rule for rule in range(len(grammar.rules)) if grammar.reach[0] >> rule & 1]
    found: dict[int, dict[str, Choices]] = {}
    for rule in sorted(reached, key=lambda rule: grammar.reach[rule].bit_count()):  # each after those that it uses
        own: dict[str, Choices] = {}
        for choice in _distinct(grammar, rule):
            alternative = grammar.rules[rule][choice]
            if not all(used in found for used in alternative.rules):
                return None  # It recurs.
            parts = [found[each] if isinstance(each, int) else {each: ()} for each in alternative.symbols]
            if len(own) + math.prod(map(len, parts)) > MAX_SENTENCES:
                return None
            for texts in itertools.product(*parts):
                inner = itertools.chain.from_iterable(part[text] for part, text in zip(parts, texts, strict=True))
                own.setdefault("".join(texts), ((rule, choice), *inner))
        found[rule] = own
    return found[0]
