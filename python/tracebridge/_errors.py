"""The exceptions and warnings. The native part makes them, and fills in their attributes."""

import inspect
import warnings


class _Finding:
    """What `tracebridge check --json` says of a finding."""

    code: str = ""
    file: str | None = None
    offset: int | None = None
    line: int | None = None
    column: int | None = None
    cause: str = ""
    remedy: str | None = None


class Error(_Finding, Exception):
    """Any failure of tracebridge. Its `code` stays the same from release to release."""


class UsageError(Error, ValueError):
    """The call itself is wrong."""


class InvalidError(Error):
    """The input breaks its format's rules, or does not suit the call."""


class UnsupportedError(Error):
    """The input is valid, but tracebridge cannot handle it."""


class LimitError(Error):
    """The input is over a limit, which the keyword `max` changes."""


class IoError(Error, OSError):
    """The operating system refused."""


class NotFoundError(IoError, FileNotFoundError):
    """A file or folder is not there."""


class ExistsError(IoError, FileExistsError):
    """Something is where an output should go."""


class TraceWarning(_Finding, UserWarning):
    """Something deserves a look, such as events that the tracer lost."""


class DamageWarning(TraceWarning):
    """Salvage has stepped over damage."""


def warn(warning: TraceWarning) -> None:
    """Raises `warning` for the first caller outside this package."""
    level = 1
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level += 1
        frame = frame.f_back
    warnings.warn(warning, stacklevel=level)
