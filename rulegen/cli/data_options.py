"""The DATA argument and the reading options, declared once for every command."""

from typing import Annotated, Any

import typer

from rulegen.cli.option_groups import Command, with_group
from rulegen.errors import flag

_DATA_HELP = (
    "A CSV, TSV, Parquet, JSON Lines or Excel file, - for standard input, or a database URL."
)
Data = Annotated[str, typer.Argument(metavar="DATA", help=_DATA_HELP)]
OptionalData = Annotated[str | None, typer.Argument(metavar="[DATA]", help=_DATA_HELP)]
ReadingOptions = dict[str, Any]

# By the fields of `Reading`: the type, the placeholder and the help.
_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "table": (str, "NAME", "The database table to read."),
    "query": (str, "SQL", "The database query whose rows to read."),
    "sheet": (str, "NAME", "The Excel sheet to read."),
    "separator": (str, "CHAR", "What separates a CSV file's cells, such as ';' or tab."),
    "encoding": (str, "NAME", "A CSV file's encoding, such as cp1252."),
    "header_row": (int, "N", "The row that holds the column names."),
    "decimal": (str, "point|comma", "The decimal mark, which settles 1,234."),
    "dates": (str, "dmy|mdy|ymd", "The order within a date, which settles 03/04/2024."),
    "na": (list[str], "TEXT", "Another mark of a missing number, date or boolean. Repeatable."),
}


def reads_data(command: Command) -> Command:
    """Put the reading options in place of a command's parameter `reading: ReadingOptions`."""
    options = {
        name: (kind, typer.Option(flag(name), metavar=metavar, help=text))
        for name, (kind, metavar, text) in _OPTIONS.items()
    }
    return with_group(command, "reading", options)
