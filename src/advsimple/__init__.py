"""Fit, attack and certify kernel classifiers. docs/library.md lists the public names."""

import importlib
from typing import Any

__version__ = "0.1.0"

# Resolved on first use, so that a job depends only on the modules that it imports itself.
_HOMES = {
    "InputError": "errors",
    "KernelSVC": "svm.estimator",
    "certify": "margins.certify",
    "evaluate": "attacks.evaluate",
    "fit_robust": "training.fit_robust",
    "fit_svm": "svm.fit",
    "load_model": "models.load",
    "robust_scorer": "svm.scorer",
    "save_model": "models.save",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'advsimple' has no attribute {name!r}")
    return getattr(importlib.import_module(f"advsimple.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
