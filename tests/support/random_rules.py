"""Seeded random rule sets and rows, over domains small enough to list."""

from datetime import date

from rulegen.rules.model import Among, Bound, Column, Missing, Rule, RuleSet, Within

LITERALS = {
    "number": [-1.5, 0.0, 0.1, 2.0, 7000.0],
    "date": [date(1960, 1, 1), date(2024, 1, 31), date(2024, 2, 1), date(2024, 6, 1)],
    "text": ["red", "Red", "it's", "NA"],
    "boolean": [False, True],
}
# With the literals, these stand for every value that a condition can tell apart.
OTHERS = {
    "number": [None, float("-inf"), -1.0, 0.05, 1.0, 50.0, float("inf")],
    "date": [None, date(1950, 1, 1), date(2000, 1, 1), date(2024, 3, 1), date(2030, 1, 1)],
    "text": [None, "unseen"],
    "boolean": [None],
}
COLUMNS = (
    Column("x", "number"),
    Column("colour", "text"),
    Column("joined", "date"),
    Column("member", "boolean"),
)


def domain(column):
    return LITERALS[column.type] + OTHERS[column.type]


def random_condition(rng, column):
    literals, or_missing = LITERALS[column.type], rng.random() < 0.3
    if rng.random() < 0.12:
        return Missing(column.name, negated=rng.random() < 0.5)
    if column.type in ("text", "boolean") or rng.random() < 0.25:
        values = tuple(rng.sample(literals, rng.randint(1, len(literals) - 1)))
        return Among(column.name, values, rng.random() < 0.4, or_missing)
    low, high = (Bound(value, rng.random() < 0.5) for value in sorted(rng.sample(literals, 2)))
    low, high = rng.choice([(low, None), (None, high), (low, high)])
    return Within(column.name, low, high, or_missing)


def random_rules(rng, columns=COLUMNS, most_rules=6, labels=("a", "b", "c"), target_type="text"):
    rules = tuple(
        Rule(
            f"r{number + 1}",
            tuple(random_condition(rng, c) for c in rng.choices(columns, k=rng.randint(1, 3))),
            rng.choice(labels),
        )
        for number in range(rng.randint(0, most_rules))
    )
    default = Rule("default", (), rng.choice(labels))
    return RuleSet(Column("label", target_type), tuple(columns), rules, default)


def random_rows(rng, columns, count):
    return [{column.name: rng.choice(domain(column)) for column in columns} for _ in range(count)]
