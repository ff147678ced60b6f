"""Dates."""

import datetime as dt
from typing import Any

from deciban.tables.kinds.base import Kind


class Date(Kind):
    name, stored, family = "date", "numbers", "normal"
    continuous = True
    parts = ("weekday", "month", "hour")

    def value(self, number: float) -> Any:
        if not -6.2e10 < number < 2.5e11:
            return super().value(number)
        moment = dt.datetime(1970, 1, 1) + dt.timedelta(seconds=number)
        return moment if number % 86_400 else moment.date()
