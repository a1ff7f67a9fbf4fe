"""What a SQL dialect has to state. The defaults are standard SQL."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

from rulegen.errors import RulegenError
from rulegen.rules.model import ColumnType
from rulegen.rules.printing import format_value
from rulegen.targets.sql_literals import Quoting, double_quoted

_NAME_PART = r'"(?:[^"]|"")+"|`(?:[^`]|``)+`|\[(?:[^\]]|\]\])+\]|[^."`\[][^.]*'
_EXACT_WHOLE_NUMBERS = 2**53


class Limits(NamedTuple):
    """What the engine is known to take. None: nothing that a rule file could reach."""

    rules: int | None = None
    conditions_in_a_rule: int | None = None
    columns: int | None = None
    statement_bytes: int | None = None
    name_bytes: int | None = None


_NO_LIMITS = Limits()


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """A database's SQL.

    `trimmed`, `number`, `day` and `boolean` read a column `{c}` of any physical type. They may use
    `{text}` (the result of `trimmed`), `{word}` (that in lower case) and `{marks}` (the missing
    marks). Each gives NULL for what it cannot read; `stop` then fails unless that is a mark.
    A line break marks where a query may break the line.
    """

    name: str
    other_names: tuple[str, ...] = ()
    title: str
    executed: bool = True  # by rulegen's tests

    quote_name: Quoting = double_quoted
    quote_text: Quoting
    case_sensitive_names: bool = False
    upper_case_names: bool = False  # what the engine makes of a name created without quotes
    digits: Callable[[float], str] = format_value
    double: str = "DOUBLE"
    truth: tuple[str, str] = ("FALSE", "TRUE")
    date_literal: str = "DATE '{}'"

    trimmed: str
    exact: str = "{text}"  # compares as bytes, whatever the column's collation
    exact_when_repeated: str | None = None  # quicker than `exact`, and good only for comparing
    without_blank: str = "NULLIF({0}, '')"
    number: str
    without_nan: str = "{0}"
    day: str
    boolean: str = "CASE {words} END"  # 1 or 0
    stop: str  # a WHEN that raises `{message}` if `{test}` holds
    not_surely_a_number: str | None = None  # lets the planner drop `stop` for number columns
    raises_itself: tuple[ColumnType, ...] = ()
    null_passes_not_in: bool = False

    # How a query adds columns to a table: the name of a template, and the words it needs.
    shape: Literal["nested", "lateral", "json_each", "json_table"] = "nested"
    exclude: str = "EXCEPT"
    lateral: str = "CROSS JOIN LATERAL"
    indexes_lists: bool = False  # ['a', 'b'][number] is quicker than a CASE
    hides_duplicate_names: bool = False  # so that an input could pass for an output
    fence: str = ""  # keeps the planner from copying a subquery into each of its uses
    limits: Limits = _NO_LIMITS
    caveats: tuple[str, ...] = ()

    def identifier(self, name: str) -> str:
        self._require_storable(name)
        limit = self.limits.name_bytes
        if limit and len(name.encode()) > limit:
            raise RulegenError(
                f"the name {name!r} is longer than {self.title}'s limit of {limit} bytes. "
                "A column can be renamed with --column OLD=NEW."
            )
        return self.quote_name(name)

    def column(self, name: str, qualifier: str) -> str:
        """Refer to a column. `qualifier` is a table's alias and a dot, or nothing."""
        quoted = self.identifier(name)
        return quoted if quoted.endswith(")") else qualifier + quoted  # a call takes no qualifier

    def stored_name(self, name: str) -> str:
        """Return the name that a table or column most likely has in the engine."""
        plain = re.fullmatch("[a-z_][a-z0-9_]*", name)
        return name.upper() if plain and self.upper_case_names else name

    def table_name(self, name: str) -> str:
        """Quote `table`, `schema.table` and so on. A part that holds a dot comes in quotes."""
        if not re.fullmatch(rf"(?:{_NAME_PART})(?:\.(?:{_NAME_PART}))*", name):
            raise RulegenError(
                f"{name!r} is not a table name. Write TABLE or SCHEMA.TABLE, with double quotes "
                "around a part that holds a dot."
            )
        parts = [
            part[1:-1].replace(part[-1] * 2, part[-1])
            if part[0] in '"`['
            else self.stored_name(part)
            for part in re.findall(_NAME_PART, name)
        ]
        return ".".join(map(self.identifier, parts))

    def text(self, value: str) -> str:
        self._require_storable(value)
        return self.quote_text(value)

    def real(self, value: float) -> str:
        """Return a literal with an exponent, which engines read as a double, not a decimal."""
        digits = self.digits(float(value))
        return digits if "e" in digits else digits + "e0"

    def literal(self, value: str | float | date) -> str:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, date):
            return self.date_literal.format(value.isoformat())
        whole = value == int(value) and abs(value) <= _EXACT_WHOLE_NUMBERS
        return str(int(value)) if whole else self.real(value)

    def _require_storable(self, text: str) -> None:
        if found := re.search("[\0\ud800-\udfff]", text):
            raise RulegenError(f"{text!r} holds the character {found[0]!r}, which SQL cannot.")
