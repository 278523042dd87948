"""Lays out the tables of metrics and summaries, as text and for notebooks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from html import escape
from typing import ClassVar, NamedTuple


class Table(NamedTuple):
    """Rows that each begin with their name, under optional column names."""

    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()

    def __str__(self) -> str:
        """The first column is aligned left and the others right."""
        rows = [self.header, *self.rows] if self.header else self.rows
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
        return "\n".join("  ".join(line).rstrip() for line in lines)

    def html(self) -> str:
        head = f"<thead><tr>{_tags('th', self.header)}</tr></thead>" if self.header else ""
        body = (f"<tr>{_tags('th', row[:1])}{_tags('td', row[1:])}</tr>" for row in self.rows)
        return f"<table>{head}<tbody>{''.join(body)}</tbody></table>"


class Report(ABC):
    """A record that prints as tables and sentences, and shows as the same in a notebook."""

    _between_parts: ClassVar[str] = "\n"

    @abstractmethod
    def _parts(self) -> Sequence[Table | str]:
        """The tables and sentences, in order."""

    def __str__(self) -> str:
        return self._between_parts.join(map(str, self._parts()))

    def _repr_html_(self) -> str:
        parts = (p.html() if isinstance(p, Table) else _tags("p", [p]) for p in self._parts())
        # These classes keep MathJax from reading labels such as "$5 to $10" as formulas.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _tags(name: str, texts: Sequence[str]) -> str:
    return "".join(f"<{name}>{escape(text)}</{name}>" for text in texts)
