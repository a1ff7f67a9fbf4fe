from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rulegen.cli.output import Output, refuse_overwriting, write_result
from rulegen.errors import RulegenError


def command(
    rules: Annotated[Path, Argument(metavar="RULES", help="A rule file.")],
    to: Annotated[str, Option("--to", metavar="TARGET", help="python, sql, json or javascript.")],
    dialect: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The database, such as postgres. `--to sql` without it lists them all.",
        ),
    ] = None,
    table: Annotated[
        str | None,
        Option(metavar="NAME", help="Write a whole query on this table, not a bare CASE."),
    ] = None,
    view: Annotated[
        str | None, Option(metavar="NAME", help="Write a view of the query. Needs --table.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help="Read the rules' column OLD from NEW. Can be repeated."),
    ] = None,
    prefix: Annotated[
        str, Option(metavar="TEXT", help="Put this before the names of the three output columns.")
    ] = "",
    output: Output = None,
) -> None:
    """Write the rules as Python, SQL, JSON or JavaScript."""
    from rulegen.dsl.loader import load
    from rulegen.targets.compiler import compile

    refuse_overwriting(output, rules)
    loaded = load(rules)
    columns = _renames(column or [], list(loaded.types))
    code = compile(
        loaded, to, dialect=dialect, table=table, view=view, columns=columns, prefix=prefix
    )
    write_result(code, output)


def _renames(pairs: list[str], known: list[str]) -> dict[str, str]:
    renames: dict[str, str] = {}
    for pair in pairs:
        if "=" not in pair:
            raise RulegenError(f"--column {pair}: write OLD=NEW.")
        # A name may hold "=" itself.
        fitting = [name for name in known if pair.startswith(name + "=")]
        old = max(fitting, key=len, default=pair.partition("=")[0])
        if old in renames:
            raise RulegenError(f"--column: {old!r} is renamed twice.")
        renames[old] = pair[len(old) + 1 :]
    return renames
