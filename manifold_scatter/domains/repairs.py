"""Messages about one shape: each names its file, and each repair is reported once."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ..errors import InputError, report_repair


class Repairs:
    """The repairs reported so far on the shape from ``source``, which may be empty."""

    def __init__(self, source: str = "") -> None:
        self.source = source
        self.reported: list[str] = []

    def report(self, messages: Iterable[str]) -> None:
        """Warn of those messages that are new."""
        for message in messages:
            if message not in self.reported:
                self.reported.append(message)
                report_repair(f"{self.source}: {message}" if self.source else message)


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Put ``source``, if there is one, in front of any :class:`InputError`."""
    try:
        yield
    except InputError as error:
        if not source or str(error).startswith(source):
            raise
        raise type(error)(f"{source}: {error}") from None


def counted(count: int, singular: str, plural: str = "") -> str:
    """``"1 face"``, ``"2 faces"``."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"
