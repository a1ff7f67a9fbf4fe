"""Time and peak memory of learn, evaluate and predict on a Parquet file larger than memory.

python -m benchmarks.large_files [--rows N] [--folder PATH]

The full size needs about 9 GB of disk. A file that is already in the folder is used again.
"""

import argparse
import os
import tempfile
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet

import rulegen
from benchmarks.tables import synthetic
from benchmarks.timing import best_time, print_table, process_cost

PART_ROWS = 500_000
ONE_IN_10_000 = 3.719  # standard deviations
RUN_IN_DUCKDB = "import sys, duckdb; duckdb.sql(sys.argv[1]).fetchall()"


def part(rows, seed):
    frame = synthetic(rows, seed=seed)
    frame.loc[frame["x10"] > ONE_IN_10_000, "label"] = "rare"
    return frame


def write_table(path, rows):
    draft = path.with_suffix(".draft")
    schema = pa.Schema.from_pandas(part(10, 0), preserve_index=False)
    with pa.parquet.ParquetWriter(draft, schema, use_dictionary=["label"]) as writer:
        for seed, start in enumerate(range(0, rows, PART_ROWS), 1):
            frame = part(min(PART_ROWS, rows - start), seed)
            writer.write_table(pa.Table.from_pandas(frame, schema, preserve_index=False))
    draft.rename(path)


def command(*arguments):
    return process_cost("-m", "rulegen", *arguments, repeats=1)


def learning_rows(data, folder, choices):
    unseen = part(2 * PART_ROWS, seed=0)
    for name, options in choices.items():
        path = folder / f"{name}.rules"
        cost = command("learn", data, "--target", "label", "-o", path, *options)
        rules = rulegen.load(path)
        evaluation = rulegen.evaluate(rules, unseen)
        recall = next(figures.recall for figures in evaluation.classes if figures.label == "rare")
        figures = rules.size.rules, f"{evaluation.accuracy:.2%}", f"{recall:.0%}"
        yield " ".join(["learn", *options]), *cost, *figures


def scoring_rows(data, rule_file):
    rules = rulegen.load(rule_file)
    # Sums, since the least and greatest values are in the file's footer.
    sums = ", ".join(f"sum({column.name})" for column in rules.tested_columns)
    scan = f"SELECT {sums}, sum(strlen(label)) FROM '{data}'"
    reading = process_cost("-c", RUN_IN_DUCKDB, scan)
    evaluating = process_cost("-m", "rulegen", "evaluate", rule_file, data)
    yield "DuckDB reads the tested columns, as a process", *reading, ""
    yield "rulegen evaluate", *evaluating, evaluating.seconds / reading.seconds
    theirs = best_time(lambda: duckdb.connect().sql(scan).fetchall())
    ours = best_time(lambda: rulegen.evaluate(rules, data))
    yield "DuckDB reads the tested columns, as a call", theirs, "", ""
    yield "rulegen.evaluate()", ours, "", ours / theirs
    yield "rulegen predict", *command("predict", rule_file, data, "-o", os.devnull), ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000_000)
    parser.add_argument("--folder", type=Path, help="where to keep the table and the rules")
    parser.add_argument("--sample", help="a row budget in place of the default one")
    options = parser.parse_args()
    sample = ["--sample", options.sample] if options.sample else []
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        data = folder / f"rows_{options.rows}.parquet"
        if not data.exists():
            write_table(data, options.rows)
        print(f"{options.rows:,} rows of 20 columns. Targets: under 2,000 MB, accuracy within 0.1")
        print("points of --sample all, and evaluate within twice DuckDB's time.\n")
        learning = ["command", "seconds", "MB", "rules", "accuracy, unseen rows", "rare recall"]
        choices = {
            "sampled": sample,
            "balanced": [*sample, "--balanced"],
            "all": ["--sample", "all"],
        }
        print_table(learning, learning_rows(data, folder, choices))
        scoring = ["work", "seconds", "MB", "times DuckDB's"]
        print_table(scoring, scoring_rows(data, folder / "sampled.rules"))


if __name__ == "__main__":
    main()
