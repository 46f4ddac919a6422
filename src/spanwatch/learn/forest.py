"""Bagged decision trees (Breiman, 2001), held as arrays."""

from dataclasses import dataclass, replace

import numpy as np

from spanwatch.errors import ModelFileError
from spanwatch.stored import Stored

LEAF = -1


@dataclass(frozen=True)
class Forest(Stored):
    """The nodes of all trees, end to end; `roots` says where each tree starts.

    A row goes to `children[node, 0]` when its `feature[node]` is at most `threshold[node]`, and otherwise to
    `children[node, 1]`. At a leaf `feature` is `LEAF`. `shares` is (nodes, classes): the make-up of the
    training rows that reach each node. `out_of_bag_errors[k]` is the error of the first k + 1 trees.
    """

    classes: tuple[str, ...]
    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    shares: np.ndarray
    out_of_bag_errors: np.ndarray

    def __post_init__(self) -> None:
        # These arrays may come from anybody's file. If every child follows its parent, every walk ends.
        nodes = len(self.feature)
        shapes = (self.feature.shape, self.threshold.shape, self.children.shape, self.shares.shape)
        if not (
            shapes == ((nodes,), (nodes,), (nodes, 2), (nodes, len(self.classes)))
            and all(index.dtype.kind == "i" for index in (self.roots, self.feature, self.children))
            and self.roots.ndim == 1
            and 0 < len(self.roots) <= nodes
            and np.all((self.roots >= 0) & (self.roots < nodes))
            and np.all(
                ((self.children > np.arange(nodes)[:, None]) & (self.children < nodes))[self.feature != LEAF]
            )
        ):
            raise ModelFileError("The model's decision trees are corrupt; train it again.")

    def leaves(self, features: np.ndarray) -> np.ndarray:
        """(rows, features) -> (rows, trees): the node at which each row ends."""
        values = features.astype(np.float32)  # The precision in which the thresholds were chosen.
        nodes = np.tile(self.roots, len(values))
        walking = np.flatnonzero(self.feature[nodes] != LEAF)
        while len(walking):
            at = nodes[walking]
            above = values[walking // len(self.roots), self.feature[at]] > self.threshold[at]
            nodes[walking] = self.children[at, above.astype(int)]
            walking = walking[self.feature[nodes[walking]] != LEAF]
        return nodes.reshape(len(values), len(self.roots))

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """(rows, features) -> (rows, classes): the trees' mean vote."""
        votes = np.zeros((len(features), len(self.classes)))
        for leaves in self.leaves(features).T:
            votes += self.shares[leaves]
        return votes / len(self.roots)


def grow_forest(features: np.ndarray, labels: np.ndarray, *, trees: int = 50, seed: int = 0) -> Forest:
    """Grows full trees as MATLAB's TreeBagger does, trying the square root of the features at a split."""
    from sklearn.ensemble import RandomForestClassifier

    tried = int(np.ceil(np.sqrt(features.shape[1])))
    grown = RandomForestClassifier(trees, max_features=tried, random_state=seed).fit(features, labels)
    parts = [estimator.tree_ for estimator in grown.estimators_]
    roots = np.cumsum([0, *(part.node_count for part in parts[:-1])])
    children = [
        np.column_stack([part.children_left, part.children_right]) + root
        for part, root in zip(parts, roots, strict=True)
    ]
    forest = Forest(
        classes=tuple(map(str, grown.classes_)),
        roots=roots,
        feature=np.concatenate([np.maximum(part.feature, LEAF) for part in parts], dtype=np.int32),
        threshold=np.concatenate([part.threshold for part in parts]),
        children=np.concatenate(children, dtype=np.int32),
        shares=np.concatenate([part.value[:, 0] for part in parts], dtype=np.float32),
        out_of_bag_errors=np.empty(0),
    )
    truth = np.searchsorted(grown.classes_, labels)
    votes = np.zeros((len(features), len(forest.classes)))
    errors = []
    for leaves, drawn in zip(forest.leaves(features).T, grown.estimators_samples_, strict=True):
        left_out = np.bincount(drawn, minlength=len(features)) == 0
        votes[left_out] += forest.shares[leaves[left_out]]
        voted = votes.any(axis=1)
        errors.append(np.mean(votes[voted].argmax(axis=1) != truth[voted]) if voted.any() else np.nan)
    return replace(forest, out_of_bag_errors=np.array(errors))
