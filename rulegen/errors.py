"""The error that reports bad input or usage, and help for wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class RulegenError(ValueError):
    """Bad input or usage. The message names the file, the place and the cause."""


def flag(option: str) -> str:
    """Return a keyword as the command line spells it."""
    return "--" + option.replace("_", "-")


def nearest(name: str, known: Iterable[str]) -> str | None:
    """Return the known name that `name` is most likely a misspelling of."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name.casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return a sentence to append to a message, or nothing when no name is near."""
    match = nearest(name, known)
    return "" if match is None else f" Did you mean {match!r}?"


def missing_extra(need: str, extra: str) -> RulegenError:
    """Return the error for an optional dependency that is not installed."""
    from importlib.metadata import requires

    entries = (entry.partition(";") for entry in requires("rulegen") or ())
    packages = [f'"{name.strip()}"' for name, _, marker in entries if f'"{extra}"' in marker]
    return RulegenError(
        f"{need} needs rulegen's {extra!r} extra. Run: pip install {' '.join(packages)}"
    )
