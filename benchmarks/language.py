"""Reading and writing rule files: `python -m benchmarks.language [MOST_RULES]`."""

import random
import sys
import tempfile
from functools import partial
from pathlib import Path

import rulegen
from benchmarks.timing import best_time, print_table, process_cost
from rulegen.rules.model import Among, Bound, Column, Counts, Rule, RuleSet, Within

NUMBERS = [f"amount_{number}" for number in range(10)]
TEXTS = [f"kind {number}" for number in range(5)]


def measured_rules(count: int) -> RuleSet:
    """Return rules of six conditions each, about as long as an unpruned tree's."""
    rng = random.Random(0)

    def rule(number: int) -> Rule:
        ranges = [
            Within(name, Bound(round(rng.gauss(0, 9), 2), False), or_missing=rng.random() < 0.2)
            for name in rng.sample(NUMBERS, 4)
        ]
        sets = [
            Among(name, tuple(rng.sample(["red", "green", "blue", "grey"], rng.randint(1, 3))))
            for name in rng.sample(TEXTS, 2)
        ]
        return Rule(f"r{number}", (*ranges, *sets), rng.choice("ab"))

    columns = [Column(name, "number") for name in NUMBERS] + [Column(n, "text") for n in TEXTS]
    rules = tuple(map(rule, range(count)))
    unmeasured = RuleSet(Column("label", "text"), tuple(columns), rules, Rule("default", (), "a"))
    return unmeasured.with_counts([Counts(40, 31)] * (count + 1), "table.csv")


def costs(path: Path, count: int, imports: float) -> list[object]:
    rules = measured_rules(count)
    save = best_time(partial(rules.save, path))
    load = best_time(partial(rulegen.load, path))
    fmt = process_cost("-m", "rulegen", "fmt", "--check", path)
    return [path.suffix, count, save, load, fmt.seconds, fmt.seconds / imports, fmt.megabytes]


def main(most_rules: int = 10_000) -> None:
    imports = process_cost("-c", "import lark, jinja2, typer", repeats=5).seconds
    print(f"Importing lark, jinja2 and typer takes {imports:.3f} s.\n")
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            ["format", "rules", "save (s)", "load (s)", "fmt --check (s)", "over imports", "MB"],
            (
                costs(Path(folder, name), count, imports)
                for name in ("model.rules", "model.json")
                for count in (10, 50, 1000, 10_000)
                if count <= most_rules
            ),
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
