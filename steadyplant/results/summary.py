"""A result in a few lines: as text for a terminal, and as a table for a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

_MOST_ROWS, _MOST_COLUMNS = 24, 9
_LEFT = ' style="text-align: left; padding-right: 1em"'

Row = Sequence[str]


@dataclass(frozen=True)
class Summary:
    """Every part is plain text, and may hold any name that a user gave a signal."""

    title: str
    rows: Sequence[Row] = ()
    """All of one length. The first cell names the row."""
    header: Row = ()
    notes: Sequence[str] = ()

    def text(self) -> str:
        table = [[_printable(cell) for cell in row] for row in self._table()]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        return "\n".join([_printable(self.title), *lines, *map(_printable, self.notes)])

    def html(self) -> str:
        def cells(row: Row, head: bool) -> str:
            tags = ["th" if head or place == 0 else "td" for place in range(len(row))]
            return "".join(f"<{t}{_LEFT}>{escape(cell)}</{t}>" for t, cell in zip(tags, row, strict=True))

        rows = (f"<tr>{cells(row, k == 0 and bool(self.header))}</tr>" for k, row in enumerate(self._table()))
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        # The classes keep a notebook from reading what stands between two $ as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self.title)}</b></p>'
            f"<table>{''.join(rows)}</table>{notes}</div>"
        )

    def _table(self) -> list[list[str]]:
        rows = [*([self.header] if self.header else []), *self.rows[:_MOST_ROWS]]
        table = [[*row[:_MOST_COLUMNS], *["..."] * (len(row) > _MOST_COLUMNS)] for row in rows]
        if (more := len(self.rows) - _MOST_ROWS) > 0:
            table.append([f"and {more} more", *[""] * (len(table[0]) - 1)])
        return table


def _printable(text: str) -> str:
    """Without control characters, and with signs that any console's code page has."""
    text = text.translate({0x2212: "-", 0x2013: "-", 0xA0: " "})
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


class Shown:
    """Shows a summary in place of all that it holds."""

    def _summary(self) -> Summary:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._summary().text()

    def __str__(self) -> str:
        return repr(self)

    def _repr_html_(self) -> str:
        return self._summary().html()
