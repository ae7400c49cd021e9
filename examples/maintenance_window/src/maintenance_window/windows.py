"""Loads the maintenance calendar. The build runs this code, and bundles the file that it reads."""

import tomllib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from zoneinfo import ZoneInfo

from dateutil.rrule import rrulestr


@dataclass(frozen=True)
class Window:
    rule: str
    zone: str
    hours: int

    def time_until(self, moment: datetime) -> timedelta:
        """Return the time from `moment` until the window opens, or zero if it is open."""
        earliest = (moment - timedelta(hours=self.hours)).astimezone(ZoneInfo(self.zone))
        midnight = earliest.replace(hour=0, minute=0, second=0)
        opens = rrulestr(self.rule, dtstart=midnight).after(earliest)
        return max(opens.astimezone(UTC) - moment, timedelta()) if opens else timedelta.max


_TABLE = tomllib.loads(files(__package__).joinpath("data/windows.toml").read_text("utf-8"))
WINDOWS = {name: Window(**fields) for name, fields in _TABLE.items()}
