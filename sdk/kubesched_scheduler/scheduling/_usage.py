"""What each account's pods have held, in units times seconds, fading by a half-life."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Literal

import msgspec

from kubesched._internal import PluginError
from kubesched_scheduler.plugins import Plugin

_NEGLIGIBLE = 1e-3
"""An account that holds nothing is forgotten once each of its figures is below this."""
_MOST_BYTES = 900_000
"""A ConfigMap holds 1 MiB."""
_Figure = Annotated[float, msgspec.Meta(ge=0, le=1e100)]


class _History(msgspec.Struct):
    format: Literal[1]
    at: float
    accounts: dict[str, dict[str, _Figure]]


@dataclass(slots=True)
class _Account:
    at: float
    used: dict[str, float] = field(default_factory=dict)
    held: Counter[str] = field(default_factory=Counter)
    """What its pods hold now. CPU is in millicores, so that the sums are exact."""


class Ledger:
    def __init__(self, half_life: float) -> None:
        self.now, self.half_life = 0.0, half_life
        self.period = min(max(half_life / 100, 1), 300)
        """For how many seconds an answer that rests on usage holds."""
        self.was_read = False
        self._mean_life = half_life / math.log(2)
        self._accounts: dict[str, _Account] = {}
        self._known_until = -math.inf
        self._sample: dict[str, dict[str, float]] = {}
        self._sampling = False

    def usage(self, account: str) -> Mapping[str, float]:
        self.was_read = True
        if not self._sampling:
            return self._read(account)
        if account not in self._sample:
            self._sample[account] = self._read(account)
        return self._sample[account]

    @contextmanager
    def sampled(self) -> Iterator[None]:
        """In this block an account's usage stands still, until `resample`, so that keys compare."""
        self._sampling = True
        try:
            yield
        finally:
            self._sampling = False

    def resample(self) -> None:
        self._sample = {}

    def hold(self, account: str, amounts: Mapping[str, int], sign: int, since: float) -> None:
        """Count amounts as held, or with a negative sign as held no longer, since a past time."""
        found = self._accounts.setdefault(account, _Account(self.now))
        found.used, found.at = self._used(found), self.now
        seconds = self._faded_seconds(self.now - max(since, self._known_until))
        for name, amount in amounts.items():
            found.held[name] += sign * amount
            found.used[name] = found.used.get(name, 0) + sign * _units(name, amount) * seconds

    def accounts(self) -> dict[str, dict[str, float]]:
        """Return the usage of every account, and forget those that have faded away."""
        every = {name: self._read(name) for name in self._accounts}
        for name, used in every.items():
            if max(used.values(), default=0) < _NEGLIGIBLE and not +self._accounts[name].held:
                del self._accounts[name]
        return {name: every[name] for name in self._accounts}

    def dump(self) -> bytes:
        """Return the history as JSON. If that is too long, the least used accounts are left out."""
        accounts = sorted(self.accounts().items(), key=lambda each: -each[1].get("pods", 0))
        while len(data := msgspec.json.encode(_History(1, self.now, dict(accounts)))) > _MOST_BYTES:
            del accounts[len(accounts) * 9 // 10 :]
        return data

    def load(self, data: bytes) -> str:
        """Start again from a dump, if any, with nothing held. Return what is wrong with it."""
        self._accounts, self._known_until, self._sample = {}, -math.inf, {}
        try:
            history = msgspec.json.decode(data, type=_History) if data else None
        except (msgspec.DecodeError, UnicodeError) as error:
            return str(error)
        if history:
            self._known_until = at = min(history.at, self.now)
            self._accounts = {name: _Account(at, used) for name, used in history.accounts.items()}
        return ""

    def _read(self, account: str) -> dict[str, float]:
        """The figures are rounded, so that equal histories tie."""
        found = self._accounts.get(account)
        return {name: round(x, 4) for name, x in self._used(found).items()} if found else {}

    def _used(self, account: _Account) -> dict[str, float]:
        age, held = self.now - account.at, account.held
        left, seconds = math.exp(-age / self._mean_life), self._faded_seconds(age)
        return {x: y * left + _units(x, held[x]) * seconds for x, y in account.used.items()}

    def _faded_seconds(self, last: float) -> float:
        """Return what the last so many seconds count for now."""
        return -math.expm1(-max(last, 0) / self._mean_life) * self._mean_life


def ledger_of(plugins: Sequence[Plugin]) -> Ledger | None:
    """Return the one ledger from which these plugins now read, if any of them keeps usage."""
    lives = {each.usage_half_life: each.name for each in plugins if each.usage_half_life}
    if len(lives) > 1:
        names = " and ".join(f'"{name}"' for name in lives.values())
        raise PluginError(f"plugins {names} share one history; give them the same usage_half_life")
    if not lives:
        return None
    ledger = Ledger(*lives)
    for each in plugins:
        each.read_usage_from(ledger.usage)
    return ledger


def _units(name: str, amount: int) -> float:
    return amount / 1000 if name == "cpu" else amount
