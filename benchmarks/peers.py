"""Other libraries' trees. Each fit returns a function that predicts, encoding included.

Text, labels included, is numbered for them in the quickest way: they would sort it.
"""

import numpy as np
import pandas as pd

_LIGHTGBM_LEAF_ROWS = 20  # its default least


def categories_of(train):
    texts = train.select_dtypes(exclude="number")
    return {name: pd.Index(texts[name].dropna().unique()).sort_values() for name in texts}


def encoded(frame, categories):
    """Number the text values. A missing or unseen one is 0."""

    def numbered(name):
        codes, values = frame[name].factorize()
        return np.append(categories[name].get_indexer(values) + 1, 0)[codes]

    return frame.assign(**{name: numbered(name) for name in categories})


def fitted(model, train, labels, categories, **options):
    codes, classes = labels.factorize()
    model.fit(encoded(train, categories), codes, **options)
    return lambda frame: classes.to_numpy()[model.predict(encoded(frame, categories))]


def sklearn_tree(train, labels, leaves, depth=None):
    from sklearn.tree import DecisionTreeClassifier

    model = DecisionTreeClassifier(max_leaf_nodes=leaves, max_depth=depth, random_state=0)
    return fitted(model, train, labels, categories_of(train))


def lightgbm_tree(train, labels, leaves, depth=-1):
    """With more than two classes, this is a tree for each."""
    from lightgbm import LGBMClassifier

    # It sets memory aside for every leaf, even those that the rows could never fill.
    leaves = max(2, min(leaves, len(train) // _LIGHTGBM_LEAF_ROWS))
    model = LGBMClassifier(
        n_estimators=1, num_leaves=leaves, max_depth=depth, learning_rate=1, verbose=-1
    )
    categories = categories_of(train)
    return fitted(model, train, labels, categories, categorical_feature=list(categories))
