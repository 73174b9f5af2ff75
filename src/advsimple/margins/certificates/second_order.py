"""The second-order certificate, for RBF and polynomial models. See docs/certificates.md."""

from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from advsimple.kernels.polynomial import Polynomial
from advsimple.kernels.radial import RBF
from advsimple.margins.certificates.base import Certificate, Query
from advsimple.margins.certificates.quadratic import Quadratic, Tables
from advsimple.margins.certificates.tangents import tangent_radii

# An image is skipped if a cheaper radius is within this share of the tangent plane's distance,
# or this many times the first order's, as with narrow kernels.
_LEAST_GAIN, _MOST_GAIN = 0.002, {"l2": 2, "linf": 4}
# A model is skipped if its tables take this many products, and the first order loses this little.
_LARGE, _LEAST_LOSS = 10**9, 0.02
_PROBES = 32


class SecondOrder(Certificate):
    @staticmethod
    def applies(model: Any) -> bool:
        kernel = getattr(model, "kernel", None)
        return type(kernel) is RBF or (type(kernel) is Polynomial and kernel.degree > 2)

    @cached_property
    def _tables(self) -> Tables:
        return Tables(self.boundary)

    @cached_property
    def _can_gain(self) -> bool:
        """Estimate at some centres, which resemble the data, what the first order loses."""
        model = self.boundary.model
        count, pixels = model.centres.shape
        if type(model.kernel) is not RBF or count * count * pixels < _LARGE:
            return True
        score, gradient = model.score_and_gradient(
            model.centres[:: max(1, count // _PROBES)].double()
        )
        slope = gradient.norm(2 if self.boundary.threat.norm == "l2" else 1, dim=1)
        length = score.abs() / slope * self.boundary.changes.length
        loss = (2 * self.boundary.squared_norm) ** 0.5 * (length / model.kernel.sigma).square()
        return bool((loss / score.abs()).nanmedian() > _LEAST_LOSS)

    def radius(self, query: Query, known: Tensor) -> Tensor:
        boundary = self.boundary
        hope = query.support.radius(query.margin).fmin(query.limit)
        wanted = known < query.enough
        if type(boundary.model.kernel) is RBF:
            # The remainder outgrows everything beyond about one bandwidth.
            hope = hope.clamp(max=boundary.model.kernel.sigma / boundary.stretch)
            wanted &= known <= _MOST_GAIN[boundary.threat.norm] * query.radii["first_order"]
        rows = (wanted & (known < (1 - _LEAST_GAIN) * hope)).nonzero()[:, 0]
        if not len(rows) or not self._can_gain:
            return torch.zeros_like(known)
        return tangent_radii(query, rows, hope, partial(Quadratic, self._tables))
