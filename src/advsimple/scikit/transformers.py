"""The affine map of a pipeline's step: from a list of known classes, or by tracing its code."""

from collections.abc import Callable
from dataclasses import replace
from inspect import unwrap
from types import MethodType
from typing import Any

import numpy as np
from scipy import sparse

from advsimple.scikit.affine import Affine
from advsimple.scikit.calls import (
    NoFormula,
    as_given,
    call,
    dense,
    kind_of,
    precision_of,
    steps_beside_others,
)
from advsimple.scikit.traced import Traced, confined, hstack


def _imputed(step: Any, x: Traced) -> Traced:
    """An imputer of NaN changes no number, but drops the columns that were always missing."""
    if str(step.missing_values) not in ("nan", "<NA>", "None"):
        raise TypeError(f"it jumps at the value {step.missing_values}")
    kept = x[:, ~np.isnan(np.asarray(step.statistics_, float)) | step.keep_empty_features]
    flagged = step.indicator_.features_ if step.add_indicator else []
    return hstack([kept, 0 * x[:, flagged]]) if len(flagged) else kept


def _principal(step: Any, x: Traced) -> Traced:
    x = x @ step.components_.T - step.mean_[None] @ step.components_.T
    spread = np.sqrt(step.explained_variance_)
    return x / spread.clip(min=np.finfo(spread.dtype).eps) if step.whiten else x


def _standardised(x: Traced, centre: Any, scale: Any) -> Traced:
    return (x - (0 if centre is None else centre)) / (1 if scale is None else scale)


def _discriminants(step: Any, x: Traced) -> Traced:
    return (x - getattr(step, "xbar_", 0)) @ step.scalings_[:, : step._max_components]


# Each entry repeats the arithmetic of its classes' `transform`, so that it rounds as they do.
_ENTRIES: dict[str, Callable[[Any, Traced], Traced]] = {
    "StandardScaler": lambda s, x: _standardised(x, s.mean_ if s.with_mean else 0, s.scale_),
    "RobustScaler": lambda s, x: _standardised(x, s.center_, s.scale_),
    "MinMaxScaler": lambda s, x: x * s.scale_ + s.min_,
    "MaxAbsScaler": lambda s, x: x / s.scale_,
    "SimpleImputer": _imputed,
    "PCA IncrementalPCA": _principal,
    "FastICA": lambda s, x: (x - s.mean_ if s.whiten else x) @ s.components_.T,
    "LinearDiscriminantAnalysis": _discriminants,
    "TruncatedSVD GaussianRandomProjection SparseRandomProjection NeighborhoodComponentsAnalysis": (
        lambda s, x: x @ dense(s.components_).T
    ),
    "VarianceThreshold SelectKBest SelectPercentile SelectFpr SelectFdr SelectFwe SelectFromModel "
    "GenericUnivariateSelect SequentialFeatureSelector RFE RFECV": (
        lambda s, x: x[:, s.get_support()]
    ),
}
_AFFINE = {kind: entry for kinds, entry in _ENTRIES.items() for kind in kinds.split()}


def affine_step(step: Any, sample: Any) -> Affine:
    """Return the map that `step.transform` computes on inputs like `sample`, or raise NoFormula."""
    kind, sample = kind_of(step), as_given(step, sample)
    x = Traced.of(Affine.identity(sample[:1].size), sample, precision_of(sample))
    try:
        if kind in _AFFINE and getattr(step, "clip", False):
            raise TypeError("it clips")
        if kind in ("ColumnTransformer", "FeatureUnion"):
            return Affine.side_by_side([_branch(x, sample, *part) for part in _branches(step)])
        if kind in _AFFINE:
            return _AFFINE[kind](step, replace(x, places=np.asarray(x.places))).outputs()
        if kind == "FunctionTransformer":
            given = x.to_numpy() if step.validate else x
            function = confined(step.func or (lambda x: x))
            return function(given, **confined(step.kw_args or {})).outputs()
        if kind.isidentifier():
            raise TypeError("docs/models.md lists the affine steps")
        return confined(_own_transform(step))(x).outputs()
    except Exception as error:
        raise NoFormula(f"its step {kind} is not affine, or not known to be ({error})") from error


def _own_transform(step: Any) -> Any:
    """Return a user's `transform` without scikit-learn's wrapper, which only makes data frames."""

    def is_own(function: Any) -> bool:
        return function.__globals__["__name__"] != "sklearn.utils._set_output"

    return MethodType(unwrap(step.transform.__func__, stop=is_own), step.transform.__self__)


def _branches(step: Any) -> list[tuple[Any, Any, Any]]:
    """Return the steps whose outputs `step` puts side by side, each with its columns and weight."""
    if hasattr(step, "transformer_list"):
        parts = [(*part, slice(None)) for part in step.transformer_list if part[1] != "drop"]
    else:
        parts = [part for part in step.transformers_ if step.output_indices_[part[0]].stop]
    weights = step.transformer_weights or {}
    return [(branch, columns, weights.get(name, 1)) for name, branch, columns in parts]


def _branch(x: Traced, sample: Any, branch: Any, columns: Any, weight: Any) -> Affine:
    from sklearn.utils import _safe_indexing

    affine = replace(x, places=_safe_indexing(x.places, columns, axis=1)).outputs()
    sample = _safe_indexing(sample, columns, axis=1)
    for step in steps_beside_others(branch):
        affine = affine.then(affine_step(step, sample))
        sample = call(step, "transform", sample)
    weights = sparse.eye_array(len(affine.offset)) * float(weight)
    return affine.then(Affine.of(weights, 0, precision_of(sample)))
