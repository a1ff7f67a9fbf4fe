"""`predict` on a DataFrame beside single trees of equal accuracy, and CSV to CSV beside pandas.

python -m benchmarks.predicting [--rows N]
"""

import argparse
import tempfile
from pathlib import Path

import lightgbm
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import rulegen
from benchmarks.tables import synthetic
from benchmarks.timing import best_time, print_table, process_cost

TABLES = {"20 numbers": {"numbers": 20}, "14 numbers, 6 texts": {"numbers": 14, "texts": 6}}
COPY_CSV = "import sys, pandas; pandas.read_csv(sys.argv[1]).to_csv(sys.argv[2], index=False)"


def categories_of(train):
    texts = train.select_dtypes(exclude="number")
    return {name: pd.CategoricalDtype(sorted(texts[name].unique())) for name in texts}


def sklearn_tree(train, labels, leaves):
    categories = categories_of(train)

    def encoded(frame):
        codes = {name: frame[name].astype(kind).cat.codes for name, kind in categories.items()}
        return frame.assign(**codes)

    model = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(
        encoded(train), labels
    )
    return lambda frame: model.predict(encoded(frame))


def lightgbm_tree(train, labels, leaves):
    categories = categories_of(train)
    model = lightgbm.LGBMClassifier(n_estimators=1, num_leaves=leaves, learning_rate=1, verbose=-1)
    model.fit(train.astype(categories), labels)
    return lambda frame: model.predict(frame.astype(categories))


def smallest_as_accurate(fit, train, held_out, accuracy):
    """Return the smallest tree that reaches `accuracy`, or else the most accurate one."""
    tried = []
    for leaves in (2**power for power in range(2, 12)):
        predict = fit(train.drop(columns="label"), train["label"], leaves)
        reached = (predict(held_out.drop(columns="label")) == held_out["label"]).mean()
        tried.append((reached, predict))
        if reached >= accuracy:
            break
    return max(tried, key=lambda pair: pair[0])


def frame_rows(name, rules, train, frame):
    held_out, inputs = frame[:100_000], frame.drop(columns="label")
    accuracy = rulegen.evaluate(rules, held_out).accuracy
    ours = best_time(lambda: rulegen.predict(rules, inputs), 5)
    yield name, f"rulegen, {rules.size.rules} rules", f"{accuracy:.1%}", ours, ""
    for peer, fit in (("scikit-learn", sklearn_tree), ("LightGBM", lightgbm_tree)):
        reached, predict = smallest_as_accurate(fit, train, held_out, accuracy)
        theirs = best_time(lambda predict=predict: predict(inputs), 5)
        yield name, peer, f"{reached:.1%}", theirs, theirs / ours


def file_row(name, rules, frame):
    with tempfile.TemporaryDirectory() as folder:
        rule_file, data, output = (Path(folder, file) for file in ("r.rules", "in.csv", "out.csv"))
        rules.save(rule_file)
        frame.round(4).to_csv(data, index=False)
        ours = process_cost("-m", "rulegen", "predict", rule_file, data, "-o", output)
        theirs = process_cost("-c", COPY_CSV, data, output, repeats=1)
    return name, *ours, *theirs, theirs.seconds / ours.seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    frames, files = [], []
    for name, shape in TABLES.items():
        table = synthetic(rows + rows // 20, **shape)
        frame, train = table[:rows].copy(), table[rows:]
        rules = rulegen.learn(train, target="label")
        frames += frame_rows(name, rules, train, frame)
        files.append(file_row(name, rules, frame))
    print(f"predict on a DataFrame of {rows:,} rows (target: 2x the faster peer)\n")
    print_table(["table", "model", "accuracy", "seconds", "times rulegen's"], frames)
    print(f"rulegen predict on a CSV file of {rows:,} rows (target: 2x pandas)\n")
    print_table(["table", "seconds", "MB", "pandas seconds", "pandas MB", "times faster"], files)


if __name__ == "__main__":
    main()
