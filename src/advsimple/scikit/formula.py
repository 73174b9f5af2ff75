"""The formula that a fitted estimator's steps spell out: affine maps around one set of terms.

Steps are known by their class, and never by how they behave on some inputs.
"""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from advsimple.arguments import require_positive
from advsimple.kernels.base import Kernel
from advsimple.kernels.polynomial import Polynomial
from advsimple.kernels.radial import RBF
from advsimple.scikit.affine import Affine
from advsimple.scikit.calls import (
    NoFormula,
    call,
    dense,
    kind_of,
    precision_of,
    steps_beside_others,
    steps_of,
)
from advsimple.scikit.transformers import affine_step

_BAYES = ("MultinomialNB", "ComplementNB", "BernoulliNB")
# For two classes, these estimators' probability is the logistic function of their score.
_LOGISTIC = ("LogisticRegression", "LogisticRegressionCV", "LinearDiscriminantAnalysis")
_RIDGES = ("RidgeClassifier", "RidgeClassifierCV")
_ONLINE = ("SGDClassifier", "Perceptron", "PassiveAggressiveClassifier")
_LINEAR = (*_LOGISTIC, *_RIDGES, *_ONLINE, "LinearSVC")
_SVCS = ("SVC", "NuSVC", "sklearnex.SVC", "sklearnex.NuSVC")
# These estimators' decision function is the score of their formula.
_DECIDING = (*_LINEAR, *_SVCS, "advsimple.KernelSVC", "OneVsRestClassifier")


@dataclass(frozen=True)
class KernelTerms:
    """The kernel's value k(x, z) at each centre z.

    With `like_ours`, the estimator rounds these values and their sum no worse than our models do.
    Otherwise it computes squared distances as |x|^2 + |z|^2 - 2 x.z, in `dtype`.
    """

    kernel: Kernel
    centres: np.ndarray
    dtype: Any
    like_ours: bool = False


@dataclass(frozen=True)
class Cosines:
    """The cosine of each input, as in random Fourier features."""

    dtype: Any


@dataclass(frozen=True)
class SquaredNorm:
    """The inputs, unchanged. Every score also holds |x|^2, which matters only for rounding."""

    dtype: Any


Terms = KernelTerms | Cosines | SquaredNorm


@dataclass(frozen=True)
class Formula:
    """Scores head(terms(inner(x))), of which any part may be missing.

    A lone score is positive for the second class. Of several scores, the largest wins. With
    `votes`, each score instead decides between a pair of classes, as in `OneVsOne`.
    """

    inner: Affine | None = None
    terms: Terms | None = None
    head: Affine | None = None
    votes: bool = False
    break_ties: bool = False
    # In place of `head`, libsvm's coefficients, biases and counts, as in `PairwiseExpansion`.
    packed: tuple[np.ndarray, ...] | None = None
    # A score that is nearer to 0 than this may fall on either side of a wrapper's threshold.
    threshold_error: float = 0.0

    def then(self, part: Affine | Terms | None) -> "Formula":
        if part is None:
            return self
        if isinstance(part, Affine):
            return replace(self, head=self.head.then(part) if self.head else part)
        if self.terms:
            raise NoFormula("it has two steps that are not affine")
        return Formula(self.head, part)


@dataclass(frozen=True)
class _Question:
    """Whether the output of `method` for the second class exceeds a threshold.

    Rounding leaves the threshold anywhere between the two `levels`. "predict" has no threshold.
    """

    method: str = "predict"
    levels: Any = (0.0, 0.0)


_PREDICT = _Question()


def read_formula(
    estimator: Any,
    sample: Any,
    classes: np.ndarray,
    formula: Formula | None = None,
    question: _Question = _PREDICT,
) -> Formula:
    """Return the class scores' formula, after any earlier steps'. `sample` holds a few inputs."""
    *transformers, last = steps_of(estimator)
    formula = formula or Formula()
    try:
        for step in transformers:
            formula = _transformer(formula, step, sample)
            sample = call(step, "transform", sample)
        return _classifier(formula, last, sample, classes, question)
    except (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError) as error:
        raise NoFormula(f"its steps cannot be read one by one ({error!r:.200})") from error


def _transformer(formula: Formula, step: Any, sample: Any) -> Formula:
    if (kind := kind_of(step)) == "RBFSampler":
        dtype = precision_of(call(step, "transform", sample))
        angles = Affine.of(step.random_weights_, step.random_offset_, dtype)
        scale = sparse.eye_array(len(step.random_offset_)) * math.sqrt(2 / step.n_components)
        return formula.then(angles).then(Cosines(dtype)).then(Affine.of(scale, 0, dtype))
    if kind == "Nystroem":
        return _pairwise_sum(formula, step, step.components_, step.normalization_.T, 0, sample)
    return formula.then(affine_step(step, sample))


def _classifier(
    formula: Formula, step: Any, sample: Any, classes: np.ndarray, question: _Question
) -> Formula:
    kind, method, is_binary = kind_of(step), question.method, len(classes) == 2
    if kind in ("RFE", "RFECV"):
        formula, sample = _transformer(formula, step, sample), call(step, "transform", sample)
        return read_formula(step.estimator_, sample, classes, formula, question)
    if kind in ("FixedThresholdClassifier", "TunedThresholdClassifierCV") and method == "predict":
        scorer = getattr(step, "estimator_", step.estimator)
        return read_formula(scorer, sample, classes, formula, _threshold(step, scorer))
    if kind == "CalibratedClassifierCV" and is_binary:
        return _calibrated(formula, step, sample, question)
    formula = _scores(formula, step, sample, classes, kind)
    return formula if method == "predict" else _less_threshold(formula, step, sample, question)


def _less_threshold(formula: Formula, step: Any, sample: Any, question: _Question) -> Formula:
    """Subtract the score at which the output of a binary classifier crosses the threshold."""
    kind, method, loss = kind_of(step), question.method, getattr(step, "loss", None)
    levels = _widened(question.levels, dtype := precision_of(sample))
    is_logistic = kind in (*_LOGISTIC, *_BAYES) or loss == "log_loss"
    # Older releases of scikit-learn double the score under this setting.
    is_doubled = getattr(step, "multi_class", None) == "multinomial"
    if method == "predict_proba" and is_logistic and not is_doubled:
        levels = _widened(logit(levels), dtype)
    elif method == "predict_proba" and loss == "modified_huber":
        levels = np.interp(levels, [0, 1], [-1, 1], np.nan, np.nan)
    elif method != "decision_function" or kind not in _DECIDING:
        raise NoFormula(f"the {method} of {kind} is not known to rise with its score")
    if not np.isfinite(levels).all():
        raise NoFormula(f"its threshold is at an end of the range of {kind}'s {method}")
    assert formula.head
    # Naive Bayes scores each of two classes.
    head = formula.head.then(Affine.of([[-1], [1]])) if kind in _BAYES else formula.head
    head = replace(head, offset=head.offset - levels.mean())
    return replace(formula, head=head, threshold_error=float(np.ptp(levels)))


def _widened(levels: Any, dtype: Any = np.float32) -> np.ndarray:
    """Allow for the rounding of a few operations, such as those of a sigmoid."""
    room = 16 * float(np.finfo(dtype).eps) * (1 + np.abs(levels).max())
    return np.sort(levels) + np.array([-room, room])


def _threshold(step: Any, scorer: Any) -> _Question:
    if (method := step.response_method) == "auto":
        method = "predict_proba" if hasattr(scorer, "predict_proba") else "decision_function"
    middle = 0.5 if method == "predict_proba" else 0.0
    if hasattr(step, "best_threshold_"):
        level, positive = step.best_threshold_, step._curve_scorer._get_pos_label()
    else:
        level, positive = middle if step.threshold == "auto" else step.threshold, step.pos_label
    level = 2 * middle - float(level) if positive == scorer.classes_[0] else float(level)
    return _Question(method, (level, level))


def _calibrated(formula: Formula, step: Any, sample: Any, question: _Question) -> Formula:
    """Turn a threshold on the calibrated probability into one on the classifier's output."""
    fitted, *others = step.calibrated_classifiers_
    if others or question.method == "decision_function":
        raise NoFormula("CalibratedClassifierCV needs ensemble=False, and gives only probabilities")
    levels = _widened((0.5, 0.5) if question.method == "predict" else question.levels)
    (curve,), has_scores = fitted.calibrators, hasattr(fitted.estimator, "decision_function")
    kind, rises = kind_of(curve if kind_of(fitted) == "_CalibratedClassifier" else fitted), True
    if kind == "_SigmoidCalibration":
        levels, rises = _widened(-logit(levels) - curve.b_) / curve.a_, curve.a_ < 0
    elif kind == "IsotonicRegression" and curve.increasing_:
        levels = np.interp(levels, curve.y_thresholds_, curve.X_thresholds_, np.nan, np.nan)
    elif kind == "_TemperatureScaling" and has_scores:
        levels = logit(levels) / (2 * float(curve.beta_))
    else:
        raise NoFormula(f"its calibration by {kind} is not known to be monotone")
    question = _Question("decision_function" if has_scores else "predict_proba", _widened(levels))
    found = read_formula(fitted.estimator, sample, np.arange(2), formula, question)
    assert found.head
    return found if rises else replace(found, head=found.head.negated())


def _scores(formula: Formula, step: Any, sample: Any, classes: np.ndarray, kind: str) -> Formula:
    if kind in (*_LINEAR, *_BAYES) and getattr(step, "binarize", None) is None:
        return formula.then(_linear(step, sample, kind))
    if kind in _SVCS:
        return _support_vectors(formula, step, sample, len(classes), is_libsvm="." not in kind)
    if kind == "advsimple.KernelSVC" and type(step.model_).__module__.startswith("advsimple."):
        if not hasattr(sums := getattr(step.model_, "expansion", step.model_), "kernel"):
            return formula.then(Affine.of(step.coef_.T, step.intercept_))
        centres = sums.centres.numpy(force=True)
        weights = sums.coefficients.numpy(force=True).reshape(len(centres), -1)
        terms = KernelTerms(sums.kernel, centres, np.float64, like_ours=True)
        return formula.then(terms).then(Affine.of(weights, step.intercept_))
    if kind == "KernelRidge":
        weights = step.dual_coef_.reshape(len(step.dual_coef_), -1)
        threshold = classes.mean() if weights.shape[1] == 1 else 0
        return _pairwise_sum(formula, step, step.X_fit_, weights, -threshold, sample)
    if kind == "NearestCentroid" and step.metric == "euclidean":
        return _centroids(formula, step, precision_of(sample))
    if kind in ("OneVsRestClassifier", "OneVsOneClassifier"):
        found = _members(formula, step, sample)
        if kind == "OneVsRestClassifier" or len(classes) == 2:
            return found
        assert found.head
        return replace(found, head=found.head.negated(), votes=True, break_ties=True)
    raise NoFormula(f"{kind} is no linear or kernel model that we know")


def _linear(step: Any, sample: Any, kind: str) -> Affine:
    if kind not in _BAYES:
        weights, bias = np.atleast_2d(dense(step.coef_)), step.intercept_
    else:
        weights, bias = step.feature_log_prob_, (kind != "ComplementNB") * step.class_log_prior_
    if kind == "BernoulliNB":
        absent = np.log(1 - np.exp(weights))
        weights, bias = weights - absent, bias + absent.sum(1)
    return Affine.of(weights.T, bias, np.result_type(precision_of(sample), weights, np.float32))


def _with_kernel(
    formula: Formula, name: Any, gamma: Any, degree: Any, coef0: Any, **terms: Any
) -> Formula:
    """Append the kernel's values at the centres. `terms` are the other fields of `KernelTerms`."""
    if name == "linear":
        return formula.then(Affine.of(terms["centres"].T, 0, terms["dtype"]))
    if name not in ("rbf", "poly", "polynomial"):
        raise NoFormula(f"its kernel is {name!r:.40}, not 'linear', 'poly' or 'rbf'")
    require_positive(gamma=(gamma := float(gamma)))
    kernel = RBF(gamma**-0.5) if name == "rbf" else Polynomial(degree, gamma, coef0)
    return formula.then(KernelTerms(kernel, **terms))


def _pairwise_sum(
    formula: Formula, step: Any, centres: Any, weights: np.ndarray, bias: Any, sample: Any
) -> Formula:
    """Read a step that weighs the values of scikit-learn's `pairwise_kernels`."""
    settings = {"gamma": 1 / centres.shape[1], "degree": 3, "coef0": 1}
    # Nystroem reads `kernel_params` for a named kernel, and KernelRidge does not.
    for given in (hasattr(step, "normalization_") and step.kernel_params) or {}, vars(step):
        settings |= {key: given[key] for key in settings if given.get(key) is not None}
    dtype = np.float32 if precision_of(sample) == centres.dtype == np.float32 else np.float64
    formula = _with_kernel(formula, step.kernel, **settings, centres=dense(centres), dtype=dtype)
    return formula.then(Affine.of(weights, bias, dtype))


def _support_vectors(
    formula: Formula, step: Any, sample: Any, classes: int, is_libsvm: bool
) -> Formula:
    # Intel's SVC computes in its input's precision, where libsvm always uses float64.
    dtype = np.float64 if is_libsvm else precision_of(sample)
    terms = {"centres": dense(step.support_vectors_), "dtype": dtype, "like_ours": is_libsvm}
    # Only the private `_gamma` holds the number that gamma="scale" stands for.
    formula = _with_kernel(formula, step.kernel, step._gamma, step.degree, step.coef0, **terms)
    dual, bias, counts = dense(step.dual_coef_), dense(step.intercept_), step.n_support_
    if is_libsvm:
        # libsvm predicts from its own copies, which for two classes have the opposite sign.
        sign = -1 if classes == 2 else 1
        dual, bias = sign * dense(step._dual_coef_), sign * step._intercept_
    if classes == 2:
        return formula.then(Affine.of(dual.T, bias, dtype))
    formula = replace(formula, votes=True, break_ties=bool(step.break_ties))
    if is_libsvm and step.kernel != "linear" and len(counts) == classes:
        return replace(formula, packed=(dual.T, bias, counts))
    return formula.then(Affine.of(*_pairs(dual, bias, counts, classes), dtype))


def _pairs(
    dual: np.ndarray, biases: np.ndarray, counts: np.ndarray, classes: int
) -> tuple[Any, np.ndarray]:
    """Return each pair of classes' coefficients, (M, P), and its bias, from libsvm's packing.

    Support vectors are sorted by class, and each has a coefficient against every other class.
    libsvm drops classes of zero weight and renumbers the rest, so the last ones lose every vote.
    """
    pairs = np.array([*itertools.combinations(range(classes), 2)])
    place = np.zeros((classes, classes), dtype=int)
    place[pairs[:, 0], pairs[:, 1]] = place[pairs[:, 1], pairs[:, 0]] = np.arange(len(pairs))
    own, (row, vector) = np.repeat(np.arange(len(counts)), counts), dual.nonzero()
    column = place[own[vector], row + (row >= own[vector])]
    bias = np.ones(len(pairs))
    bias[pairs[:, 1] < len(counts)] = biases
    return sparse.csr_array((dual[row, vector], (vector, column)), (len(own), len(pairs))), bias


def _centroids(formula: Formula, step: Any, dtype: Any) -> Formula:
    centroids, prior = dense(step.centroids_).astype(np.float64), step.class_prior_
    if np.allclose(prior, 1 / len(prior)):
        prior = np.ones_like(prior)
    else:
        # Only with unequal priors are the features standardised.
        spread = np.where(step.within_class_std_dev_ == 0, 1, step.within_class_std_dev_)
        formula = formula.then(Affine.of(sparse.diags_array(1 / spread), 0, dtype))
        centroids = centroids / spread
    squares = (centroids**2).sum(1)
    head = Affine.of(2 * centroids.T, 2 * np.log(prior) - squares, dtype)
    head = replace(head, slack_offset=head.slack_offset + np.diag(abs(centroids) @ head.slack))
    return formula.then(SquaredNorm(dtype)).then(head)


def _members(formula: Formula, step: Any, sample: Any) -> Formula:
    """Merge the binary members of a one-against-the-rest or one-against-one wrapper."""
    # The wrapper compares its members' decision functions, or else the outputs of regressors.
    lasts = {kind_of(steps_beside_others(each)[-1]) for each in step.estimators_}
    is_ridge = lasts == {"KernelRidge"} and kind_of(step) == "OneVsRestClassifier"
    question = _PREDICT if is_ridge else _Question("decision_function")
    found = [read_formula(each, sample, np.arange(2), None, question) for each in step.estimators_]
    first, heads = found[0], [member.head for member in found if member.head]
    if not all(_share_terms(first, other) for other in found):
        raise NoFormula(f"the members of {type(step).__name__} differ in their kernel or steps")
    terms = first.terms
    if isinstance(terms, KernelTerms):
        centres, heads = _on_all_centres([member.terms for member in found], heads)
        terms = replace(terms, centres=centres)
    return formula.then(first.inner).then(terms).then(Affine.side_by_side(heads))


def _share_terms(first: Formula, second: Formula) -> bool:
    def summary(formula: Formula) -> tuple[Any, ...]:
        terms, inner = formula.terms, formula.inner
        steps = inner and (dense(inner.matrix).tobytes(), inner.offset.tobytes())
        return type(terms), getattr(terms, "kernel", None), steps

    return summary(first) == summary(second)


def _on_all_centres(terms: list[Any], heads: list[Affine]) -> tuple[np.ndarray, list[Affine]]:
    """Pool the members' centres, keeping a shared centre once, and fit each head to the pool."""
    places: dict[tuple[bytes, int], int] = {}
    centres: list[np.ndarray] = []
    chosen = []
    for own in terms:
        seen, rows = Counter[bytes](), []
        for centre in own.centres:
            # A member's own duplicates stay apart, since each adds rounding.
            seen[key := centre.tobytes()] += 1
            rows.append(places.setdefault((key, seen[key]), len(places)))
            if len(places) > len(centres):
                centres.append(centre)
        chosen.append(rows)
    spreads = (sparse.eye_array(len(centres), format="csc")[:, rows] for rows in chosen)
    return np.stack(centres), [
        replace(head, matrix=spread @ head.matrix, slack=spread @ head.slack)
        for spread, head in zip(spreads, heads, strict=True)
    ]
