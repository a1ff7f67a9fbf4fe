"""The options of learning as the command line shows them."""

from collections.abc import Callable, Collection
from functools import partial, wraps
from inspect import Parameter, signature
from typing import Annotated, Any

import typer

from rulegen.learning.options import DEFAULTS, RULE_OPTIONS, SPECS

Target = Annotated[str, typer.Option("--target", metavar="COL", help="The column to predict.")]
LearningOptions = dict[str, Any]


def learns(command: Callable[..., None], hidden: Collection[str] = ()) -> Callable[..., None]:
    """Put the options of learning in place of a command's parameter `options: LearningOptions`.

    The command gets the options that were given, to pass on as keywords.
    """

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        given = {name: value for name in SPECS if (value := arguments.pop(name)) is not None}
        switched = {name: not DEFAULTS[name] for name in given if SPECS[name].kind is bool}
        command(**arguments, options=given | switched)

    own = signature(command)
    parameters = [parameter for name, parameter in own.parameters.items() if name != "options"]
    for name, spec in SPECS.items():
        option = typer.Option(
            spec.flag, metavar=spec.metavar, help=spec.help, hidden=name in hidden
        )
        annotation = Annotated[spec.kind | None, option]  # type: ignore[name-defined]
        parameters.append(
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    with_options.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options


grows_a_tree = partial(learns, hidden=RULE_OPTIONS)
