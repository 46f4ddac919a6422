"""A table whose layout is known, and whose numbers are read in pieces."""

from collections.abc import Iterator, Sequence
from typing import Any

from spanwatch.io.tables.columns import Chunk, Column, columns_of, parse_rows
from spanwatch.io.tables.layout import Layout, Row, find_layout


class Table:
    """Subclasses say how to fetch a piece and how to parse it, so that a piece can be passed over cheaply."""

    def __init__(self, name: str, layout: Layout) -> None:
        self.name, self.layout = name, layout
        self.columns = columns_of(name, layout)
        self.notes: list[str] = []

    def pieces(self) -> Iterator[Any]:
        raise NotImplementedError

    def parse(self, piece: Any, wanted: Sequence[Column]) -> Iterator[Chunk]:
        raise NotImplementedError


class RowTable(Table):
    """Rows of cells that are all in memory, as a sheet's are."""

    def __init__(self, name: str, rows: Sequence[Row]) -> None:
        super().__init__(name, find_layout(name, len(rows), rows.__getitem__))
        self._rows = rows

    def pieces(self) -> Iterator[Sequence[Row]]:
        for start in range(self.layout.start, len(self._rows), 8192):
            yield self._rows[start : start + 8192]

    def parse(self, piece: Sequence[Row], wanted: Sequence[Column]) -> Iterator[Chunk]:
        yield parse_rows(piece, self.columns, wanted)
