"""The default algorithm beside C5.0's rules in wall time, and how its time grows with the rows.

    python -m benchmarks.compact_speed [CSV:TARGET ...]

It needs `Rscript`, or the path of one in RSCRIPT, with the C50 package.
"""

import argparse
import os
import subprocess
from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import rulegen
from benchmarks.tables import synthetic
from benchmarks.timing import best_time, print_table

UNSEEN_SHARE = 0.1
C50 = """
library(C50)
read <- function(path) read.csv(path, stringsAsFactors = TRUE, na.strings = "")
rows <- read(commandArgs(TRUE)[1])
learned <- seq_len(as.integer(commandArgs(TRUE)[2]))
inputs <- names(rows) != "label"
x <- rows[learned, inputs]
y <- rows$label[learned]
seconds <- Inf
for (attempt in 1:3) if (attempt == 1 || seconds < 10)
  seconds <- min(seconds, system.time(model <- C5.0(x, y, rules = TRUE))[["elapsed"]])
right <- predict(model, rows[-learned, inputs]) == rows$label[-learned]
cat(seconds, mean(right), sum(gregexpr("\\ntype=", model$rules)[[1]] > 0))
"""


def c50(frame: pd.DataFrame, learned: int) -> list[float]:
    """Return the seconds, the accuracy on the rows after the first `learned`, and the size."""
    texts = frame.select_dtypes(exclude="number")
    # C5.0's file format cannot hold every name and value.
    tokens = {name: "v" + frame[name].astype("category").cat.codes.astype(str) for name in texts}
    plain = frame.assign(**tokens).mask(frame.isna())
    plain.columns = [name if name == "label" else f"c{place}" for place, name in enumerate(plain)]
    with TemporaryDirectory() as folder:
        plain.to_csv(table := Path(folder, "table.csv"), index=False)
        (script := Path(folder, "fit.R")).write_text(C50)
        command = [os.environ.get("RSCRIPT", "Rscript"), script, table, str(learned)]
        return list(map(float, subprocess.check_output(command).split()))


def beside_c50(name: str, frame: pd.DataFrame) -> list[object]:
    frame, learned = frame.sample(frac=1, random_state=0), round(len(frame) / (1 + UNSEEN_SHARE))
    learn = partial(rulegen.learn, frame[:learned], "label")
    rules, seconds = learn(), best_time(learn)
    accuracy = rulegen.evaluate(rules, frame[learned:]).accuracy
    theirs, their_accuracy, their_size = c50(frame, learned)
    return [
        *(name, f"{learned:,}", seconds, theirs, theirs / seconds),
        f"{accuracy:.2%} / {their_accuracy:.2%}",
        f"{rules.size.conditions:,} / {their_size:,.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="CSV:TARGET")
    frames = {"20 numbers": synthetic(220_000, seed=7)}
    for path, _, target in (table.rpartition(":") for table in parser.parse_args().tables):
        frames[Path(path).stem] = pd.read_csv(path).rename(columns={target: "label"})
    header = "table", "rows", "compact s", "C5.0 s", "times faster", "accuracy", "conditions"
    print_table(header, (beside_c50(*each) for each in frames.items()))

    frame, sizes = synthetic(2_000_000, seed=7), [2_000, 20_000, 200_000, 2_000_000]
    times = [best_time(partial(rulegen.learn, frame[:rows], "label"), 2) for rows in sizes]
    growths = ["", *(after / before for before, after in pairwise(times))]
    print_table(
        ["rows", "s", "growth"], zip(map("{:,}".format, sizes), times, growths, strict=True)
    )


if __name__ == "__main__":
    main()
