"""A mill's working day, in its own time zone."""

from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from pydantic import Field

from configs import Table


class Shifts(Table):
    """When each shift starts. It runs until the next does."""

    time_zone: ZoneInfo = ZoneInfo("UTC")
    starts: list[time] = Field([time(6), time(14), time(22)], min_length=1)

    def on(self, day: date) -> list[tuple[datetime, datetime]]:
        """The start and end of those that start on `day`. The last ends on the next day."""
        starts = [datetime.combine(day, start, self.time_zone) for start in sorted(set(self.starts))]
        bounds = [*starts, starts[0] + timedelta(days=1)]
        # Through UTC, so that a start in a skipped hour shows as the time that the clocks then read.
        return list(pairwise(bound.astimezone(UTC).astimezone(self.time_zone) for bound in bounds))

    def working_day(self, now: datetime) -> date:
        """The day on which the current round of shifts began."""
        day = now.astimezone(self.time_zone).date()
        first_start = self.on(day)[0][0]
        return day if now.timestamp() >= first_start.timestamp() else day - timedelta(days=1)
