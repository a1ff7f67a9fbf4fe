"""Time the commands that work on rule files alone, beside the costs they cannot avoid."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import rulegen
from benchmarks.tables import synthetic
from benchmarks.timing import best_time, print_table, process_cost
from rulegen.rules.model import RuleSet


def learned(count: int, simplify: bool = True, classes: int = 2) -> RuleSet:
    """Return the first `count` rules of an unpruned tree, measured."""
    rows = 20 * count
    while True:
        frame = synthetic(rows, numbers=10, texts=4, classes=classes, missing=0.02, seed=6)
        rules = rulegen.learn(
            frame, target="label", algorithm="cart", prune="none", simplify=simplify
        )
        if len(rules.rules) >= count:
            return rulegen.measure(replace(rules, rules=rules.rules[:count]), frame)
        rows = rows * 3 // 2


def small_file(folder: Path, repeats: int) -> Iterator[tuple[object, ...]]:
    old, new, rules = folder / "old.rules", folder / "new.rules", learned(50)
    rules.save(old)
    replace(rules, rules=rules.rules[:25] + rules.rules[26:]).save(new)
    commands = {
        "check": ["check", old],
        "fmt": ["fmt", old],
        "diff": ["diff", old, new],
        "compile, Python": ["compile", old, "--to", "python"],
        "compile, SQL": ["compile", old, "--to", "sql", "--dialect", "postgres", "--table", "t"],
    }
    for name, arguments in commands.items():
        floor = process_cost("-c", "import lark, jinja2, typer", repeats=repeats).seconds
        seconds = process_cost("-m", "rulegen", *arguments, repeats=repeats).seconds
        yield name, seconds, floor, seconds / floor


def large_files(folder: Path, count: int, repeats: int) -> Iterator[tuple[object, ...]]:
    kinds = {"2 classes": (True, 2), "10 classes": (True, 10), "not simplified": (False, 2)}
    for kind, options in kinds.items():
        path, rules = folder / "large.rules", learned(count, *options)
        rules.save(path)
        parsing, checking, diffing, simplifying = (
            best_time(work, repeats)
            for work in (
                partial(rulegen.load, path),
                partial(rulegen.check, path),
                partial(rulegen.diff, path, path),
                partial(rulegen.simplify, path, drop_stats=True),
            )
        )
        ratio = checking / parsing
        yield kind, rules.size.conditions, parsing, checking, ratio, diffing, simplifying


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rules", type=int, default=1000, help="rules in the large files")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        print("A whole command on 50 rules. Target: a ratio of at most 2.\n")
        header = ["command", "seconds", "importing lark, jinja2 and typer", "ratio"]
        print_table(header, small_file(Path(folder), options.repeats))
        print(f"Seconds on {options.rules:,} learned rules, parsing included. Target: at most 5.\n")
        header = ["rules", "conditions", "parse", "check", "check / parse", "diff", "simplify"]
        print_table(header, large_files(Path(folder), options.rules, options.repeats))


if __name__ == "__main__":
    main()
