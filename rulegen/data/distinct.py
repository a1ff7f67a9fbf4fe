"""A column of text, held as its distinct values so that each is examined once."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulegen.data.arrays import from_numpy, from_strings, is_string, joined, to_numpy
from rulegen.data.python_values import plain_text
from rulegen.data.table import CodedColumn
from rulegen.rules.values import PADDING

_MANY = 2_000  # values, above which Arrow is quicker than Python


class Cell(NamedTuple):
    row: int  # counted from 0, in the whole source
    text: str


class Distinct:
    """Trimmed `texts`, and each row's index into them. A text may repeat, or not occur."""

    def __init__(self, cells: pa.ChunkedArray, first_row: int = 0) -> None:
        self.many: pa.Array | None = None  # the texts again, if there are many
        self.numbers: dict[int, float] = {}  # by index, the texts that stand for true numbers
        self.texts: list[str]
        values, indexes = _dictionary(cells)
        if isinstance(values, list):
            self.texts = [plain_text(value).strip(PADDING) for value in values]
            self.numbers = {index: v for index, v in enumerate(values) if isinstance(v, float)}
        else:
            self.many = pc.ascii_trim(values, PADDING)
            self.texts = self.many.to_pylist()
        if indexes.null_count:
            indexes = indexes.cast(pa.int32())
            self.texts.append("")
        self.indexes = to_numpy(indexes, len(values))
        self._first_row = first_row

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.indexes, minlength=len(self.texts))

    def first_cell(self, chosen: NDArray[np.bool_]) -> Cell | None:
        """Return the first cell that holds one of the chosen texts."""
        if not chosen.any() or not (rows := chosen[self.indexes]).any():
            return None
        row = int(rows.argmax())
        return Cell(self._first_row + row, self.texts[self.indexes[row]])

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return a value for each row, given one for each text."""
        return values.take(self.indexes)

    def text_column(self, name: str) -> CodedColumn:
        levels, codes = self._ranked() if self.many is None else self._ranked_by_arrow()
        width = np.min_scalar_type(-max(len(levels), 1))
        return CodedColumn(name, "text", self.spread(np.array(codes, width)), tuple(levels))

    def _ranked(self) -> tuple[list[str], Sequence[int] | NDArray[Any]]:
        levels = sorted(set(self.texts) - {""})
        ranks = {level: rank for rank, level in enumerate(levels)}
        return levels, [ranks.get(text, -1) for text in self.texts]

    def _ranked_by_arrow(self) -> tuple[list[str], Sequence[int] | NDArray[Any]]:
        ranks = to_numpy(pc.rank(self.many, tiebreaker="dense")).astype(np.int32) - 1
        order = np.empty(ranks.max() + 1, np.intp)
        order[ranks] = np.arange(len(ranks))
        levels = np.array(self.texts, object)[order].tolist()
        blanks = int(levels[0] == "")
        return levels[blanks:], np.append(ranks - blanks, -1)


def _dictionary(cells: pa.ChunkedArray) -> tuple[pa.Array | list[Any], pa.Array]:
    """Return the distinct values, as a list unless they are many strings, and each row's index."""
    if pa.types.is_union(cells.type):
        places: dict[object, int] = {}
        kept = (each if isinstance(each, float) else plain_text(each) for each in cells.to_pylist())
        indexes = np.array([places.setdefault(cell, len(places)) for cell in kept], np.int32)
        return list(places), from_numpy(indexes)
    encoded = joined(cells if pa.types.is_dictionary(cells.type) else _encoded(cells))
    values = encoded.dictionary
    are_many = len(values) > _MANY and is_string(values.type) and not values.null_count
    return values if are_many else values.to_pylist(), encoded.indices


def _encoded(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if not (is_string(cells.type) or pa.types.is_primitive(cells.type)):
        cells = pa.chunked_array([from_strings([plain_text(cell) for cell in cells.to_pylist()])])
    encoded = cells.dictionary_encode()
    if encoded.num_chunks < 2:
        return encoded
    # The chunks share one dictionary, which joining them would compare again and again.
    indexes = pa.concat_arrays([chunk.indices for chunk in encoded.chunks])
    dictionary = encoded.chunks[-1].dictionary
    return pa.chunked_array([pa.DictionaryArray.from_arrays(indexes, dictionary, safe=False)])
