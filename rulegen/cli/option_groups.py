"""Options that several commands share, handed to each as one parameter."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

from typer.models import OptionInfo

Command = Callable[..., None]


def with_group(
    command: Command,
    group: str,
    options: Mapping[str, tuple[Any, OptionInfo]],
    convert: Callable[[dict[str, Any]], dict[str, Any]] = dict,
) -> Command:
    """Show Typer `options`, each with its type, in place of the command's parameter `group`.

    That parameter gets the options that were given, to pass on as keywords.
    """

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in options}
        given = {name: value for name, value in values.items() if value not in (None, [])}
        command(**arguments, **{group: convert(given)})

    own = signature(command)
    parameters = [parameter for name, parameter in own.parameters.items() if name != group]
    for name, (kind, option) in options.items():
        annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
        parameters.append(
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    with_options.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options
