"""An estimator of which we know no formula, as a module without a gradient."""

import numpy as np
import torch
from torch import Tensor, nn

from advsimple.models.scikit.calls import Predictor

# Those that saturate least come first.
_SCORES = ("decision_function", "predict_joint_log_proba", "predict_proba")
_TINY = np.finfo(np.float64).tiny


class BlackBox(nn.Module):
    """Scores whose winner is always `predict`'s: (N,) for two classes, and otherwise (N, K).

    They are the estimator's own if those give its `predictions` on `rows`. Otherwise they only
    tell the decision.
    """

    def __init__(self, predictor: Predictor, rows: np.ndarray, predictions: np.ndarray) -> None:
        super().__init__()
        self.predictor = predictor
        self.method = next((m for m in _SCORES if self._gives(m, rows, predictions)), None)

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(1).numpy(force=True)
        wins = self.predictor(rows)[:, None] == np.arange(len(self.predictor.classes))
        scores = self._scores(self.method, rows) if self.method else wins * 1.0
        best_loser = np.where(wins, -np.inf, scores).max(1, keepdims=True)
        scores = np.where(
            wins, scores.clip(min=best_loser + 1e-15 * abs(best_loser) + 1e-30), scores
        )
        result = scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores
        return torch.from_numpy(result).to(x.device)

    def _scores(self, method: str, rows: np.ndarray) -> np.ndarray:
        scores = self.predictor.call(method, rows).astype(np.float64).reshape(len(rows), -1)
        if method == "predict_proba":
            return np.log(scores.clip(min=_TINY))
        scores = scores.clip(-1e300, 1e300)
        return np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores

    def _gives(self, method: str, rows: np.ndarray, predictions: np.ndarray) -> bool:
        try:
            scores = self._scores(method, rows)
        except (AttributeError, IndexError, NotImplementedError, ValueError):
            return False
        is_complete = scores.shape[1] == len(self.predictor.classes)
        return is_complete and bool((scores[range(len(rows)), predictions] == scores.max(1)).all())
