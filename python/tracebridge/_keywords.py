"""Spells Python values as the command line does. Which keywords there are is up to its flags."""

import datetime
import decimal
import numbers
import os
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from ._errors import UsageError

Path: TypeAlias = str | os.PathLike[str]
Scalar: TypeAlias = Path | int | float | datetime.date | datetime.time | datetime.timedelta
Option: TypeAlias = Scalar | Iterable[Scalar] | Mapping[str, Scalar] | None


def paths(given: Path | Iterable[Path]) -> list[str]:
    """One path or several, as a list."""
    if isinstance(given, str | bytes | os.PathLike):
        return [os.fsdecode(given)]
    return [os.fsdecode(path) for path in given]


def spell(options: Mapping[str, Option]) -> list[tuple[str, bool | list[str]]]:
    """Each keyword with its switch or its values. None is as good as no keyword."""
    return [(keyword, _setting(keyword, value)) for keyword, value in options.items() if value is not None]


def _setting(keyword: str, value: object) -> bool | list[str]:
    if isinstance(value, bool):
        return value
    if isinstance(value, Mapping):
        return [f"{key}={_text(keyword, item)}" for key, item in value.items()]
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | os.PathLike):
        return [_text(keyword, item) for item in value]
    return [_text(keyword, value)]


def _text(keyword: str, value: object) -> str:
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, numbers.Integral):
        return str(value)
    if isinstance(value, float | decimal.Decimal):
        # Flags take no exponents.
        return format(decimal.Decimal(str(value)), "f")
    if isinstance(value, datetime.date):
        return _with_zone(value).isoformat()
    if isinstance(value, datetime.time):
        if value.tzinfo is not None:
            raise _usage(f"`{keyword}` cannot be a time of day with a zone", "give a datetime")
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        # pandas has a kind with nanoseconds.
        nanoseconds = value // datetime.timedelta(microseconds=1) * 1000 + getattr(value, "nanoseconds", 0)
        # With its sign, `begin` and `end` count it from the first event.
        return f"{nanoseconds:+}ns"
    raise _usage(f"`{keyword}` cannot be of type {type(value).__name__}")


def _with_zone(value: datetime.date) -> datetime.date:
    """Gives a naive value Python's local zone. The library's own does not follow `time.tzset()`."""
    if not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    if value.utcoffset() is not None:
        return value
    # pandas has a kind with nanoseconds, which refuses `astimezone` if it is naive.
    plain = datetime.datetime.combine(value.date(), value.time().replace(microsecond=0))
    try:
        in_utc = datetime.datetime.fromtimestamp(plain.timestamp(), datetime.timezone.utc)
    except (OverflowError, OSError, ValueError):
        return value
    offset = plain - in_utc.replace(tzinfo=None)
    return value.replace(tzinfo=datetime.timezone(offset))


def _usage(cause: str, remedy: str | None = None) -> UsageError:
    error = UsageError(cause if remedy is None else f"{cause}; {remedy}")
    error.code = "usage"
    error.cause = cause
    error.remedy = remedy
    return error
