"""Lines for the terminal."""

from collections.abc import Mapping
from typing import Any


def one_line(text: object) -> str:
    """Text without line breaks, and without control codes that a terminal would obey."""
    return "".join(
        c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in str(text)
    )


def format_facts(facts: Mapping[str, Any]) -> list[str]:
    """A line for each fact, and for each repair, with the values aligned."""
    width, lines = max(map(len, facts)) + 2, []
    for name, value in facts.items():
        label = name.ljust(width)
        for item in value if name == "repairs" and value else [value]:
            lines.append(one_line(label + _format(item)))
            label = " " * width
    return lines


def _format(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_format, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.6g}" if isinstance(value, float) else "-" if value is None else str(value)
