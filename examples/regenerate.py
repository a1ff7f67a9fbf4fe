"""Rewrite the generated files in this folder: `python examples/regenerate.py`."""

from pathlib import Path

import rulegen

FOLDER = Path(__file__).parent

# By table: the target and the options.
TABLES = {
    "penguins": ("species", {}),
    "play_tennis": ("play", {"algorithm": "id3"}),
    "credit_risk": (
        "credit_risk",
        {"algorithm": "c45", "criterion": "gain", "prune": "none", "min_leaf": 1},
    ),
    "weekend": ("decision", {"algorithm": "id3"}),
    "shapes": ("choice", {"algorithm": "id3"}),
    "jogging": ("jog", {"algorithm": "id3"}),
}


def generated_files() -> dict[str, str]:
    """Return what each generated file should hold, by its name."""
    learned = {
        name: rulegen.learn(FOLDER / f"{name}.csv", target, **options)
        for name, (target, options) in TABLES.items()
    }
    penguins = learned["penguins"]
    tennis = rulegen.tree(FOLDER / "play_tennis.csv", "play", algorithm="id3")
    return {f"{name}.rules": str(rules) for name, rules in learned.items()} | {
        "penguins.py": rulegen.compile(penguins, "python"),
        "penguins.sql": rulegen.compile(penguins, "sql", dialect="sqlite", table="penguins"),
        "penguins.json": rulegen.compile(penguins, "json"),
        "play_tennis.svg": tennis.draw("svg"),
    }


if __name__ == "__main__":
    for name, text in generated_files().items():
        (FOLDER / name).write_bytes(text.encode())
