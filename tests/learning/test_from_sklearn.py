import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier

import rulegen


def predictions(rules, X):
    return rulegen.predict(rulegen.parse(str(rules)), X)["prediction"].tolist()


def near_thresholds(model, X, rng):
    """Return rows on and around each threshold, as 32-bit and as 64-bit floats, and with gaps."""
    rows = [X]
    for column, threshold in zip(model.tree_.feature, model.tree_.threshold, strict=True):
        if column >= 0 and np.isfinite(threshold):
            single = np.float32(threshold)
            singles = np.array(
                [np.nextafter(single, -np.inf), single, np.nextafter(single, np.inf)]
            )
            singles = singles.astype(float)
            points = np.array([threshold, *singles, *(singles[1:] + singles[:-1]) / 2])
            points = np.concatenate([points, *(np.nextafter(points, end) for end in (-1e99, 1e99))])
            block = X[rng.integers(len(X), size=10 * len(points))]
            block[:, column] = np.tile(points, 10)
            rows.append(block)
    rows = np.concatenate(rows)
    return np.concatenate([rows, np.where(rng.random(rows.shape) < 0.3, np.nan, rows)])


@pytest.mark.parametrize("simplify", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_rules_predict_as_the_tree_on_every_row(seed, simplify):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 4)) * [1, 1e-4, 1e9, 1]
    X[:, 3] = X[:, 3].round()
    y = (X[:, 0] + X[:, 3] + rng.normal(size=150)).clip(-1, 1).round().astype(int) * 10
    if seed % 2:
        X[rng.random(X.shape) < 0.2] = np.nan
        y[np.isnan(X[:, 1])] = 7
    kind = ExtraTreeClassifier if seed >= 6 else DecisionTreeClassifier
    model = kind(random_state=seed, class_weight="balanced", min_samples_leaf=2).fit(X, y)
    rules = rulegen.from_sklearn(model, simplify=simplify)
    probes = near_thresholds(model, X, rng)
    assert predictions(rules, probes) == model.predict(probes).tolist()
    assert rules.measurement is None


def test_a_split_on_missing_alone_is_written_as_such():
    model = DecisionTreeClassifier().fit([[1], [2], [3], [np.nan], [np.nan]], list("aaabb"))
    assert 'if x0 is missing\n  then "b"\n\ndefault "a"' in str(rulegen.from_sklearn(model))


def test_names_come_from_the_frame_and_labels_keep_their_type():
    X = pd.DataFrame({"a b": [1, 2, 3, 4], "member": [True, False, True, False]})
    model = DecisionTreeClassifier().fit(X, [True, False, True, False])
    rules = rulegen.from_sklearn(model, target="stays")
    assert (rules.target.name, rules.target.type) == ("stays", "boolean")
    assert predictions(rules, X) == [True, False, True, False]


def test_dummy_columns_can_be_declared_boolean():
    X = pd.get_dummies(pd.DataFrame({"colour": list("rgbrgbbb")}))
    model = DecisionTreeClassifier().fit(X, list("pqqpqqqq"))
    rules = rulegen.from_sklearn(model, booleans=X.columns)
    assert 'if colour_r = true\n  then "p"' in str(rules)
    assert predictions(rules, X) == list("pqqpqqqq")


def test_a_tree_of_one_leaf_is_a_default():
    rules = rulegen.from_sklearn(DecisionTreeClassifier().fit([[1], [1], [1]], [2.0, 2.0, 3.0]))
    assert str(rules).endswith("default 2\n")
    assert rules.size == (0, 0)


@pytest.mark.parametrize(
    ("model", "keywords", "message"),
    [
        (DecisionTreeClassifier().fit([[1], [2]], [0, 1]), {"booleans": ["x0"]}, "0 and 1"),
        (DecisionTreeClassifier().fit([[1], [2]], [0, 1]), {"booleans": ["x"]}, "no column"),
        (DecisionTreeClassifier(), {}, "fitted"),
        (DecisionTreeRegressor().fit([[1], [2]], [1, 2]), {}, "DecisionTreeRegressor is not"),
        (RandomForestClassifier(2).fit([[1], [2]], [1, 2]), {}, "RandomForestClassifier is not"),
        (DecisionTreeClassifier().fit([[1], [2]], [[0, 1], [1, 0]]), {}, "2 targets"),
        (DecisionTreeClassifier().fit([[1], [2]], [0, 1]), {"feature_names": "ab"}, "1 distinct"),
        (DecisionTreeClassifier().fit([[1], [2]], [0, 1]), {"target": "x0"}, "another name"),
    ],
)
def test_what_is_not_one_classification_tree_is_refused(model, keywords, message):
    with pytest.raises(rulegen.RulegenError, match=message):
        rulegen.from_sklearn(model, **keywords)


def test_simplified_rules_are_numbered_without_gaps():
    model = DecisionTreeClassifier().fit([[0], [0], [1], [2]], list("aabc"))
    assert [rule.name for rule in rulegen.from_sklearn(model).rules] == ["r1", "r2"]
