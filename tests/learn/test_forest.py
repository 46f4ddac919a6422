from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from spanwatch.errors import ModelFileError
from spanwatch.learn.forest import grow_forest

FEATURES, NUMBERS = make_classification(400, 21, n_informative=6, n_classes=3, random_state=0)
LABELS = np.array(["b", "c", "a"])[NUMBERS]


@pytest.fixture(scope="module")
def forest():
    return grow_forest(FEATURES[:300], LABELS[:300], trees=30, seed=1)


def test_the_arrays_vote_and_err_out_of_bag_as_scikit_learns_trees_do(forest):
    peer = RandomForestClassifier(30, max_features=5, oob_score=True, random_state=1)
    peer.fit(FEATURES[:300], LABELS[:300])
    np.testing.assert_allclose(forest.probabilities(FEATURES), peer.predict_proba(FEATURES), atol=1e-6)
    assert forest.classes == ("a", "b", "c")
    assert forest.out_of_bag_errors[-1] == pytest.approx(1 - peer.oob_score_)
    assert forest.out_of_bag_errors[-1] < forest.out_of_bag_errors[0]


def test_one_class_gives_trees_that_are_only_leaves():
    assert grow_forest(FEATURES[:5], LABELS[[0] * 5], trees=2).probabilities(FEATURES[:2]).tolist() == [
        [1],
        [1],
    ]


@pytest.mark.parametrize("child", [0, -1, 10**6])
def test_a_tree_that_could_loop_or_stray_is_refused(forest, child):
    children = forest.children.copy()
    children[0, 1] = child
    with pytest.raises(ModelFileError, match="corrupt"):
        replace(forest, children=children)
