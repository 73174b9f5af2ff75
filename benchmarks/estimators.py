"""Which of 25 everyday scikit-learn estimators are attacked and certified, and how tightly.

python benchmarks/estimators.py
"""

import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, neighbors, svm
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearnex.svm import SVC as IntelSVC

import advsimple

TRAINING, TEST, EPS = 1000, 20, 0.5


def estimators() -> dict[str, Any]:
    plain = [
        linear_model.LogisticRegression(),
        linear_model.SGDClassifier(),
        linear_model.RidgeClassifier(),
        linear_model.Perceptron(),
        svm.LinearSVC(),
        svm.SVC(),
        svm.NuSVC(),
        LinearDiscriminantAnalysis(),
        neighbors.NearestCentroid(),
        KernelRidge(kernel="rbf", gamma=0.1),
        GridSearchCV(svm.SVC(), {"C": [1, 10]}, cv=2),
        OneVsRestClassifier(svm.SVC()),
        neighbors.KNeighborsClassifier(),
        GaussianNB(),
        DecisionTreeClassifier(),
        ensemble.RandomForestClassifier(20),
        MLPClassifier(),
    ]
    pipelines = [
        (StandardScaler(), linear_model.LogisticRegression()),
        (StandardScaler(), svm.SVC()),
        (MinMaxScaler(), svm.SVC()),
        (PCA(20), svm.SVC()),
        (SelectKBest(k=30), svm.LinearSVC()),
        (RBFSampler(gamma=0.05, n_components=500), linear_model.SGDClassifier()),
        (Nystroem(gamma=0.1), svm.LinearSVC()),
    ]
    named = {type(each).__name__: each for each in plain} | {"Intel's SVC": IntelSVC()}
    return named | {", ".join(type(s).__name__ for s in p): make_pipeline(*p) for p in pipelines}


def rows() -> Iterator[str]:
    x, y = load_digits(return_X_y=True)
    (x, new), (y, truth) = (np.split(part[: TRAINING + TEST], [TRAINING]) for part in (x / 16, y))
    for name, estimator in estimators().items():
        # Estimators without a random_state draw from this.
        np.random.seed(0)  # noqa: NPY002
        estimator.fit(x, np.eye(10)[y] if isinstance(estimator, KernelRidge) else y)
        cells, start = [], time.process_time()
        try:
            result = advsimple.evaluate(estimator, new, truth, eps=EPS)
            cells += [f"{result.robust_accuracy:.0%}", f"{time.process_time() - start:.1f}"]
            shares = (advsimple.certify(estimator, new) / result.distance)[result.correct]
            cells += [f"{shares.median():.3f}", f"{shares.max():.3f}"]
        except advsimple.InputError:
            cells += ["refused"] * (4 - len(cells))
        yield f"| {name} | {' | '.join(cells)} |"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Estimator | Robust | Attack, s | Radius / distance, median | Largest |")
    print("|---|---:|---:|---:|---:|")
    for row in rows():
        print(row, flush=True)
