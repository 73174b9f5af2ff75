"""The certificates that need only a model's norm, and its score and gradient at the example."""

import math

import torch
from torch import Tensor

from advsimple.certificates.base import Certificate, Query, first_failure
from advsimple.kernels.bounds import gamma


class Exact(Certificate):
    """The exact distance, for a linear model."""

    def radius(self, query: Query, known: Tensor) -> Tensor:
        # Rounding grows with the radius, so it is bounded at the radius that ignores it.
        most = query.to_tangent
        unsure = query.gradient_error[:, 0] * self.boundary.stretch * most
        return query.support.radius(query.margin - query.allowance(most) - unsure)


class Geometric(Certificate):
    """Theorem 4.4.4, from the geometric margin of a radial model."""

    def radius(self, query: Query, known: Tensor) -> Tensor:
        boundary, margin = self.boundary, query.margin - query.allowance(query.limit)
        margin = margin.clamp(min=0) / math.sqrt(boundary.squared_norm)
        radius = boundary.model.kernel.data_distance(margin) / boundary.stretch
        return radius if boundary.threat.box else radius.minimum(query.limit)


class FirstOrder(Certificate):
    """A bound from an RBF model's score, gradient and norm, for wide kernels."""

    def radius(self, query: Query, known: Tensor) -> Tensor:
        boundary, sigma = self.boundary, self.boundary.model.kernel.sigma
        bias = query.sign[:, None] * float(boundary.model.bias)
        value, unit = query.margin[:, None] - bias, sigma / math.sqrt(2)
        # Lower bounds on the sizes of w's known coordinates give an upper bound on the rest.
        along = (value.abs() - query.score_error[:, None]).clamp(min=0)
        across = (unit * query.gradient).norm(dim=1, keepdim=True) - unit * query.gradient_error
        explained = (along.square() + across.clamp(min=0).square()).nan_to_num(0, 0)
        rest = (boundary.squared_norm - explained * (1 - boundary.slack)).clamp(min=0).sqrt()
        offset = bias - query.allowance(query.limit)[:, None]

        # An affine map may shorten a change to nothing.
        shrink = float(boundary.changes.affine is None)

        def bound(inner: Tensor, outer: Tensor) -> Tensor:
            margin = value - query.fall(outer)
            twice = 2 * (outer * boundary.stretch / sigma).square()
            decay = torch.where(margin > 0, -twice / 2, -(inner * shrink / sigma).square()).exp()
            # 1 - exp(-u) (1 + u), and the error of its cancellation.
            whole = -torch.expm1(-twice)
            unknown = whole - twice * (-twice).exp() + gamma(0) * whole
            return offset + decay * margin - rest * unknown.sqrt()

        return first_failure(bound, query.limit)
