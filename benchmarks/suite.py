"""Cross-validate an algorithm on a folder of tables, beside the peers' recorded results.

The folder holds `manifest.json` (a list of objects with `name`, `file`, `target` and
`categorical`), each table's CSV, `NAME.folds` (each row's fold, one a line) and `peers.csv`
(`dataset`, `peer`, `accuracy`, `balanced_accuracy`, `rules`, `conditions`, `fit_seconds`).
"""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import rulegen
from benchmarks.timing import print_table

MEASURES = ["accuracy", "balanced_accuracy", "rules", "conditions", "fit_seconds"]


def tables(folder: Path, names: list[str] | None) -> Iterator[tuple[str, pd.DataFrame, str, Any]]:
    """Yield each table's name, rows, target and folds."""
    for entry in json.loads((folder / "manifest.json").read_text(encoding="utf-8")):
        if not names or entry["name"] in names:
            text = dict.fromkeys([*entry["categorical"], entry["target"]], "category")
            path = folder / entry["file"]
            frame = pd.read_csv(path, dtype=text, keep_default_na=False, na_values=[""])
            folds = np.loadtxt(folder / f"{entry['name']}.folds", dtype=int)
            yield entry["name"], frame, entry["target"], folds


def cross_validate(
    frame: pd.DataFrame, target: str, folds: Any, seeds: int, **options: Any
) -> list[float]:
    """Return the mean of each measure over folds and seeds."""
    figures = []
    for fold in np.unique(folds):
        train, test = frame[folds != fold], frame[folds == fold]
        truth = test[target].astype(str)
        for seed in range(seeds):
            start = time.perf_counter()
            rules = rulegen.learn(train, target=target, seed=seed, **options)
            seconds = time.perf_counter() - start
            right = rulegen.predict(rules, test)["prediction"].astype(str) == truth
            figures.append([right.mean(), right.groupby(truth).mean().mean(), *rules.size, seconds])
    return list(np.mean(figures, axis=0))


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """Return each learner's mean accuracies, geometric mean sizes and total time."""
    learners = results.groupby("peer", sort=False)
    sizes = np.exp(np.log(results[MEASURES[2:4]].clip(lower=1)).groupby(results["peer"]).mean())
    return (100 * learners[MEASURES[:2]].mean()).join(sizes).join(learners["fit_seconds"].sum())


def plot(summary: pd.DataFrame, ours: str, path: Path) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
    for name, row in summary.dropna().iterrows():
        point, colour = (row["conditions"], row["accuracy"]), "C3" if name == ours else "C0"
        axes.scatter(*point, color=colour)
        axes.annotate(name, point, (6, 2), textcoords="offset points", color=colour)
    axes.set(xscale="log", xlabel="conditions (geometric mean)", ylabel="mean accuracy (%)")
    axes.set_xticks([10, 20, 50, 100, 200, 500], labels=[10, 20, 50, 100, 200, 500])
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--algorithm", default="compact")
    parser.add_argument("--no-simplify", action="store_true")
    parser.add_argument("--peer", default="c50_rules", help="the peer to show beside each table")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--plot", type=Path, help="draw accuracy against size in this image")
    arguments = parser.parse_args()
    options = {"algorithm": arguments.algorithm, "keep_case": True} | (
        {"simplify": False} if arguments.no_simplify else {}
    )
    ours = f"rulegen {arguments.algorithm}"
    peers = pd.read_csv(arguments.folder / "peers.csv")
    rival = peers[peers["peer"] == arguments.peer].set_index("dataset")
    results = []

    def lines() -> Iterator[list[object]]:
        for name, frame, target, folds in tables(arguments.folder, arguments.tables):
            rulegen.learn(frame.iloc[:: len(frame) // 100 + 1], target=target, **options)  # warm up
            means = cross_validate(frame, target, folds, arguments.seeds, **options)
            results.append([name, ours, *means])
            pairs = zip(means, rival.loc[name, MEASURES], strict=True)
            forms = ["{:.2%}", "{:.2%}", "{:.1f}", "{:.1f}", "{:.3f}"]
            cells = [" / ".join(map(f.format, pair)) for f, pair in zip(forms, pairs, strict=True)]
            yield [name, f"{len(frame):,}", *cells]

    print(f"Each cell is {ours} / {arguments.peer}.\n")
    print_table(["table", "rows", *MEASURES], lines())
    measured = pd.DataFrame(results, columns=["dataset", "peer", *MEASURES])
    summary = summarise(pd.concat([measured, peers[peers["dataset"].isin(measured["dataset"])]]))
    rows = ([name, *(f"{value:.2f}" for value in row)] for name, row in summary.iterrows())
    print_table(["learner", *MEASURES], rows)
    if arguments.plot:
        plot(summary, ours, arguments.plot)


if __name__ == "__main__":
    main()
