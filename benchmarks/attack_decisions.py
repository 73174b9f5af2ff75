"""`evaluate` on models that give only decisions, beside their exact distances."""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linprog, nnls
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from advsimple import evaluate

_ORDERS = {"l2": 2, "linf": np.inf}


def tree_distances(tree: Any, x: np.ndarray, norm: str) -> np.ndarray:
    """Return the distance to the nearest leaf with another label. Each leaf is a box."""
    nodes, own, nearest = tree.tree_, tree.predict(x), np.full(len(x), np.inf)
    pending = [(0, np.zeros(x.shape[1]), np.ones(x.shape[1]))]
    while pending:
        node, low, high = pending.pop()
        if nodes.children_left[node] < 0:
            distance = np.linalg.norm(x.clip(low, high) - x, _ORDERS[norm], axis=1)
            other = own != tree.classes_[nodes.value[node].argmax()]
            nearest = np.minimum(nearest, np.where(other, distance, np.inf))
            continue
        cut = np.arange(x.shape[1]) == nodes.feature[node]
        pending.append((nodes.children_left[node], low, np.where(cut, nodes.threshold[node], high)))
        pending.append(
            (nodes.children_right[node], np.where(cut, nodes.threshold[node], low), high)
        )
    return nearest


def neighbour_distances(
    points: np.ndarray, labels: np.ndarray, x: np.ndarray, y: np.ndarray, norm: str
) -> np.ndarray:
    """Return the distance to where some point is nearer than all those with the label `y`."""
    found = np.full(len(x), np.inf)
    for row, (image, label) in enumerate(zip(x, y, strict=True)):
        own, rivals = points[labels == label] - image, points[labels != label] - image
        normals = rivals[:, None] - own
        gains = ((rivals**2).sum(1)[:, None] - (own**2).sum(1)) / 2
        # Each half-space alone bounds the distance from below.
        bounds = (gains / np.linalg.norm(normals, 2 if norm == "l2" else 1, axis=2)).max(1)
        for rival in bounds.argsort():
            if bounds[rival] < found[row]:
                found[row] = min(found[row], _shortest(normals[rival], gains[rival], image, norm))
    return found


def _shortest(normals: np.ndarray, gains: np.ndarray, x: np.ndarray, norm: str) -> float:
    """Return the size of the least change in the unit box with normals @ change >= gains."""
    eye = np.eye(len(x))
    rows, limits = np.vstack([normals, eye, -eye]), np.hstack([gains, -x, x - 1])
    if norm == "l2":
        # Lawson and Hanson's least-distance programming.
        system, target = np.vstack([rows.T, limits]), np.eye(len(x) + 1)[-1]
        residual = system @ nnls(system, target)[0] - target
        return float(np.linalg.norm(residual[:-1] / residual[-1]))
    ball = np.hstack([np.vstack([eye, -eye]), -np.ones((2 * len(x), 1))])
    table = np.vstack([np.pad(-rows, ((0, 0), (0, 1))), ball])
    cost, upper = np.eye(len(x) + 1)[-1], np.pad(-limits, (0, len(ball)))
    return float(linprog(cost, table, upper, bounds=(None, None)).fun)


def compare_decisions(images: int = 20, only: str = "") -> Iterator[dict[str, str]]:
    """Yield a row for each model and norm. Each model is called through `predict` alone."""
    points, labels = load_digits(return_X_y=True)
    points, labels, x = points[:1000] / 16, labels[:1000], points[1000 : 1000 + images] / 16
    linear = LogisticRegression(max_iter=500).fit(points, labels)
    tree = DecisionTreeClassifier(random_state=0).fit(points, labels)
    neighbour = KNeighborsClassifier(1).fit(points, labels)
    models: dict[str, tuple[Any, Callable[[np.ndarray, str], np.ndarray]]] = {
        "Logistic regression": (
            linear,
            lambda y, norm: evaluate(linear, x, y, norm, eps=0).distance.numpy(),
        ),
        "Decision tree": (tree, lambda y, norm: tree_distances(tree, x, norm)),
        "Nearest neighbour": (
            neighbour,
            lambda y, norm: neighbour_distances(points, labels, x, y, norm),
        ),
    }
    for name, (model, oracle) in models.items():
        for norm in _ORDERS if only in name else ():
            y = model.predict(x)
            exact, started = oracle(y, norm), time.process_time()
            eps = 1.01 * float(np.median(exact))
            with warnings.catch_warnings(action="ignore"):
                result = evaluate(model.predict, x, y, norm, eps=eps)
            # An image that lies on a tree's threshold has no ratio.
            ratios = result.found_distance.numpy()[exact > 0] / exact[exact > 0]
            yield {
                "Model": name,
                "Norm": norm,
                "Robust": f"{100 * result.robust_accuracy:.0f}",
                "Exact": f"{100 * (exact > eps).mean():.0f}",
                "Median distance / exact": f"{np.median(ratios):.3f}",
                "Largest": f"{ratios.max():.2f}",
                "Queries an image": f"{sum(result.passes.values()) / len(x):,.0f}",
                "CPU seconds": f"{time.process_time() - started:.0f}",
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=20)
    parser.add_argument("--only", default="", help="a part of one model's name")
    print(pd.DataFrame(compare_decisions(**vars(parser.parse_args()))).to_string(index=False))
