"""Tables and rule sets of the shapes that `everything` times, each made when first needed."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
from sklearn.tree import DecisionTreeClassifier

import rulegen
from benchmarks.peers import sklearn_tree
from benchmarks.tables import synthetic

_USUAL = {"rows": 50_000, "numbers": 7, "texts": 3, "seed": 2027}
_MOST_ROWS_FOR_A_STAND_IN = 20_000

# How each table differs from the usual one.
TABLES = {
    "14-rows": {"rows": 14},
    "50k-rows": {},
    "2m-rows": {"rows": 2_000_000},
    "1000-columns": {"rows": 5_000, "numbers": 900, "texts": 100},
    "100-classes": {"classes": 100},
    "100k-values": {"rows": 300_000, "texts": 1, "levels": 105_000},  # some are never drawn
    "half-missing": {"missing": 0.5},
}
RULE_COUNTS = {"10-rules": 10, "1000-rules": 1_000, "10000-rules": 10_000}


def write_csv(frame, path):
    pa.csv.write_csv(pa.Table.from_pandas(frame), path)
    return path


@dataclass
class Workload:
    """A table, and the rules that the default algorithm learns from it."""

    name: str
    folder: Path

    @cached_property
    def frame(self):
        return synthetic(**_USUAL | TABLES[self.name]).round(4)

    @cached_property
    def inputs(self):
        return self.frame.drop(columns="label")

    @cached_property
    def csv(self):
        return write_csv(self.frame, self.folder / "table.csv")

    @cached_property
    def rules(self):
        return rulegen.learn(self.frame, "label")

    @cached_property
    def edited(self):
        """The rules without their middle one."""
        rules, middle = self.rules.rules, len(self.rules.rules) // 2
        return replace(self.rules, rules=rules[:middle] + rules[middle + 1 :]).without_counts()

    @cached_property
    def rule_file(self):
        self.rules.save(path := self.folder / "model.rules")
        return path

    @cached_property
    def edited_file(self):
        self.edited.save(path := self.folder / "edited.rules")
        return path

    @cached_property
    def peer_predict(self):
        """A scikit-learn tree with a leaf for each rule."""
        rows = slice(_MOST_ROWS_FOR_A_STAND_IN)
        leaves = max(2, len(self.rules.all_rules))
        return sklearn_tree(self.inputs[rows], self.frame["label"][rows], leaves)


class ManyRules(Workload):
    """A given number of rules: the leaves of a scikit-learn tree, which is then their peer."""

    @cached_property
    def frame(self):
        return synthetic(**_USUAL | {"numbers": 10, "texts": 0, "classes": 20}).round(4)

    @cached_property
    def model(self):
        model = DecisionTreeClassifier(max_leaf_nodes=RULE_COUNTS[self.name], random_state=0)
        return model.fit(self.inputs, self.frame["label"])

    @cached_property
    def rules(self):
        rules = rulegen.from_sklearn(self.model, target="label", simplify=False)
        assert rules.size.rules == RULE_COUNTS[self.name]
        return rulegen.measure(rules, self.frame)

    @cached_property
    def peer_predict(self):
        return self.model.predict
