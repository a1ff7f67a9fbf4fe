"""A source's cells and their predictions, written as CSV in bounded memory."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulegen.data.arrays import from_numpy, from_strings, string_bytes, to_numpy
from rulegen.data.python_values import plain_text
from rulegen.data.source import Batch, Source
from rulegen.progress import stage
from rulegen.rules.model import RuleSet
from rulegen.scoring.decide import Decider
from rulegen.scoring.near_misses import NearMisses
from rulegen.scoring.outputs import Outputs, refuse_clash
from rulegen.scoring.pipeline import pipelined

_SPECIAL = ',"\r\n'
_TEXT = pa.large_string()
_COMMA, _QUOTE, _NOTHING = from_strings([",", '"', ""])


def write_scored(rules: RuleSet, outputs: Outputs, source: Source, stream: BinaryIO) -> None:
    refuse_clash(source.name, source.column_names, outputs)
    decide, near_misses = Decider(rules), NearMisses([rules])
    endings = from_strings([_line(values) for values in zip(*outputs.values(), strict=True)])
    # The header waits for the first batch, so that most errors come before any output.
    header = _line([*getattr(source, "header", source.column_names), *outputs]).encode()

    def lines(batch: Batch) -> pa.Array:
        decided = from_numpy(decide(batch.table))
        columns = [*map(_fields, batch.cells.columns), endings.take(decided)]
        return pc.binary_join_element_wise(*columns, _COMMA, null_handling="replace")

    batches = source.batches(rules.tested_types, all_cells=True)
    with stage(f"Scoring {source.name}"):
        for text in pipelined(lines, (Batch(near_misses.add(t), cells) for t, cells in batches)):
            stream.write(header)
            stream.write(string_bytes(text)[0].data)
            header = b""
    stream.write(header)
    for note in near_misses.notes():
        source.note(note)


def _line(values: Sequence[object]) -> str:
    return ",".join(map(_field, values)) + "\n"


def _field(value: object) -> str:
    text = repr(value) if isinstance(value, float) else plain_text(value)
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in _SPECIAL) else text


def _fields(column: pa.Array) -> pa.Array:
    texts = _as_text(column)
    content = string_bytes(texts)[0]
    if not any((content == mark).any() for mark in _SPECIAL.encode()):
        return texts
    doubled = pc.replace_substring(texts, '"', '""')
    quoted = pc.binary_join_element_wise(_QUOTE, doubled, _QUOTE, _NOTHING)
    return pc.if_else(pc.match_substring_regex(texts, f"[{_SPECIAL}]"), quoted, texts)


def _casts_faithfully(column: pa.Array) -> bool:
    """Arrow drops a duration's unit, and writes a spreadsheet's 11-digit key with an exponent."""
    if pa.types.is_floating(column.type):
        return not (abs(to_numpy(column)) >= np.float64(1e10)).any()
    return not pa.types.is_duration(column.type)


def _as_text(column: pa.Array) -> pa.Array:
    try:
        if _casts_faithfully(column):
            return column.cast(_TEXT)
    except pa.ArrowException:
        pass  # such as lists, or bytes that are not text
    return from_strings([plain_text(value) for value in column.to_pylist()])
