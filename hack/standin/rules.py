"""What a test has told the stand-in to do, and to which calls."""

import asyncio
import itertools
import random
from collections import defaultdict
from dataclasses import astuple, dataclass, field
from fnmatch import fnmatchcase

from standin.exchange import Call, Json


@dataclass(frozen=True, slots=True)
class Filter:
    key: str | None = None
    provider: str | None = None
    api: str | None = None
    method: str | None = None
    path: str | None = None
    model: str | None = None
    prompt: str | None = None

    def matches(self, call: Call) -> bool:
        return (
            self.key in (None, call.key)
            and self.provider in (None, call.provider)
            and self.api in (None, call.api)
            and self.method in (None, call.method)
            and (self.path is None or fnmatchcase(call.path, self.path))
            and (self.model is None or self.model in call.model)
            and (self.prompt is None or self.prompt in call.prompt)
        )


@dataclass
class Rule:
    action: Json
    filter: Filter
    times: int | None
    skip: int
    rate: float
    dice: random.Random
    id: int = field(default_factory=itertools.count(1).__next__)
    fired: asyncio.Event = field(default_factory=asyncio.Event)
    removed: asyncio.Event = field(default_factory=asyncio.Event)
    drops_held_calls: bool = False

    def fires(self, call: Call) -> bool:
        if self.times == 0 or not self.filter.matches(call):
            return False
        if self.skip:
            self.skip -= 1
            return False
        if self.dice.random() >= self.rate:
            return False
        if self.times:
            self.times -= 1
        self.fired.set()
        return True

    def precedence(self) -> tuple[int, ...]:
        if self.times is not None:
            return (0, self.id)
        return (1, astuple(self.filter).count(None), -self.id)


class Rules:
    def __init__(self) -> None:
        self._by_kind: defaultdict[str, list[Rule]] = defaultdict(list)

    def add(self, kind: str, rule: Rule) -> None:
        self._by_kind[kind].append(rule)
        self._by_kind[kind].sort(key=Rule.precedence)

    def get(self, rule_id: int) -> Rule:
        return {rule.id: rule for rules in self._by_kind.values() for rule in rules}[rule_id]

    def fire(self, kind: str, call: Call) -> Rule | None:
        """The rule of this kind that applies to the call, which uses up one of its `times`."""
        for rule in self._by_kind[kind]:
            if rule.fires(call):
                return rule
        return None

    def remove(self, rule_id: int | None, *, drop: bool) -> None:
        for rules in self._by_kind.values():
            for rule in [rule for rule in rules if rule_id in (None, rule.id)]:
                rules.remove(rule)
                rule.drops_held_calls = drop
                rule.removed.set()
