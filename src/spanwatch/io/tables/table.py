"""A table whose layout is known, and whose numbers are read in pieces."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from spanwatch.io.tables.columns import Chunk, Column, columns_of, parse_rows
from spanwatch.io.tables.layout import Layout, Row, find_layout


class Table:
    """Subclasses say how to fetch a piece and how to parse it, so that a piece can be passed over cheaply."""

    is_parsed = True  # False where reading it again costs little

    def __init__(self, name: str, layout: Layout) -> None:
        self.name, self.layout = name, layout
        self.columns = columns_of(name, layout)
        self.notes: list[str] = []

    def pieces(self) -> Iterator[Any]:
        raise NotImplementedError

    def parse(self, piece: Any, wanted: Sequence[Column]) -> Iterator[Chunk]:
        raise NotImplementedError

    def parsed(self, pieces: Iterable[tuple[Any, Sequence[Column]]]) -> Iterator[list[Chunk]]:
        """The chunks of each piece, in order. Polars parses ahead while NumPy works on the piece before."""
        pieces = iter(pieces)
        opening = list(islice(pieces, 2))
        if len(opening) < 2:
            yield from (list(self.parse(*piece)) for piece in opening)
            return
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(2) as pool:
            waiting = deque(pool.submit(list, self.parse(*opening.pop(0))) for _ in range(2))
            for piece in pieces:
                waiting.append(pool.submit(list, self.parse(*piece)))
                yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()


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
