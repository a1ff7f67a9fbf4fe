"""Other libraries' trees. Each fit returns a function that predicts, encoding included."""

import pandas as pd


def categories_of(train):
    texts = train.select_dtypes(exclude="number")
    return {name: pd.Index(texts[name].dropna().unique()).sort_values() for name in texts}


def encoded(frame, categories):
    """Number the text values. A missing or unseen one is 0."""
    codes = {name: known.get_indexer(frame[name]) + 1 for name, known in categories.items()}
    return frame.assign(**codes)


def sklearn_tree(train, labels, leaves, depth=None):
    from sklearn.tree import DecisionTreeClassifier

    categories = categories_of(train)
    model = DecisionTreeClassifier(max_leaf_nodes=leaves, max_depth=depth, random_state=0)
    model.fit(encoded(train, categories), labels)
    return lambda frame: model.predict(encoded(frame, categories))


def lightgbm_tree(train, labels, leaves, depth=-1):
    """With more than two classes, this is a tree for each."""
    from lightgbm import LGBMClassifier

    categories = categories_of(train)
    model = LGBMClassifier(
        n_estimators=1, num_leaves=leaves, max_depth=depth, learning_rate=1, verbose=-1
    )
    model.fit(encoded(train, categories), labels, categorical_feature=list(categories))
    return lambda frame: model.predict(encoded(frame, categories))
