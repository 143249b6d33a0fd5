"""Progress of long jobs: silent unless the caller asks to see it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_display: ContextVar["Progress | None"] = ContextVar("display", default=None)


@contextmanager
def show_progress() -> Iterator[None]:
    """Draw a bar on the terminal's standard error for each long job inside the block."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


@contextmanager
def task(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Announce a job of ``total`` steps. Call the yielded function with the steps just done."""
    display = _display.get()
    if display is None:
        yield lambda steps: None
        return
    from rich.markup import escape

    identifier = display.add_task(escape(description), total=total)
    try:
        yield lambda steps: display.advance(identifier, steps)
    finally:
        display.remove_task(identifier)
