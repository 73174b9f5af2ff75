"""Linear classifiers on the pixels or on random Fourier features, and the constant baseline."""

import math

import numpy as np
import torch
from sklearn import linear_model
from torch import Tensor
from torch.nn import functional as F

from advsimple.data.labelled import check_memory
from advsimple.kernels import Linear
from advsimple.methods.linear import Constant, Logistic, Perceptron, RandomFeatures
from advsimple.models.features import FeatureClassifier, draw_features, embed
from advsimple.models.linear import LinearClassifier, majority_classifier
from advsimple.models.multiclass import OneVsRest
from advsimple.runtime.progress import Progress
from advsimple.svm.fit import select_svm
from advsimple.svm.selection import scaled_grid, select_by_refitting
from advsimple.training.data import TrainingData

_MOST_ITERATIONS = 2000


def train_perceptron(data: TrainingData, options: Perceptron) -> LinearClassifier:
    epochs = max(1, round(options.epochs))
    return fit_perceptron(data.drawn.images(), data.drawn.signs(), epochs, options.seed)


def train_logistic(data: TrainingData, options: Logistic) -> LinearClassifier:
    x, y = data.drawn.images(), data.drawn.signs()
    candidates = scaled_grid(options.C, Linear(), x.flatten(1))
    return select_by_refitting(fit_logistic, x, y, candidates, data.held_out)


def fit_perceptron(x: Tensor, y: Tensor, epochs: int, seed: int) -> LinearClassifier:
    """Run Rosenblatt's rule for `epochs` shuffled passes, and return its last iterate."""
    return _fit(linear_model.Perceptron(max_iter=epochs, tol=None, random_state=seed), x, y)


def fit_logistic(x: Tensor, y: Tensor, C: float) -> LinearClassifier:
    """Minimise |w|^2 / 2 + C times the summed negative log-likelihood."""
    return _fit(linear_model.LogisticRegression(C=C, max_iter=_MOST_ITERATIONS), x, y)


def _fit(
    estimator: linear_model.Perceptron | linear_model.LogisticRegression, x: Tensor, y: Tensor
) -> LinearClassifier:
    points = x.flatten(1).cpu()
    # Centring leaves the model family as it is, and conditions the problem far better.
    mean = points.mean(0)
    estimator.fit((points - mean).numpy(), y.cpu().numpy())
    weight = torch.from_numpy(estimator.coef_[0]).double()
    bias = float(estimator.intercept_[0]) - float(weight @ mean.double())
    return LinearClassifier(weight.to(x.device), bias).eval()


def fit_constant(data: TrainingData, options: Constant) -> LinearClassifier | OneVsRest:
    labels, blank = data.drawn.labels(), data.drawn[:1].images().flatten() * 0
    if data.drawn.positive:
        return majority_classifier(labels, len(blank))
    commonest, classes = labels.bincount().argmax(), range(len(data.dataset.class_names))
    return OneVsRest([LinearClassifier(blank, float(k == commonest)) for k in classes])


def train_on_features(data: TrainingData, options: RandomFeatures) -> FeatureClassifier:
    values = options.features * (len(data.drawn) + data.drawn.pixels[0].numel())
    check_memory(values, data.memory_gb, f"A model with {options.features:,} features")
    points, y = data.drawn.images().flatten(1), data.drawn.signs()
    generator = torch.Generator().manual_seed(options.seed)
    frequencies, phases = _draw(points, options, generator)
    features = embed(points, frequencies, phases)
    if options.trainer == "adam":
        # The thesis's notebooks scale the cosines by sqrt(2 / pixels), not by sqrt(2 / features).
        scale = math.sqrt(options.features / points.shape[1])
        weight, bias = _fit_by_adam(features.mul_(scale), y, options, generator)
        return FeatureClassifier(frequencies, phases, weight * scale, bias).eval()
    layer = select_svm(features, y, Linear(), options.C, data.held_out, data.memory_gb)
    assert isinstance(layer, LinearClassifier)
    model = FeatureClassifier(frequencies, phases, layer.weight, layer.bias)
    model.report = layer.report
    return model.eval()


def _fit_by_adam(
    features: Tensor, y: Tensor, options: RandomFeatures, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Minimise the mean hinge loss as the notebooks do, and return the last weight and bias."""
    limit = math.sqrt(6 / (options.features + 1))  # Glorot's
    weight = torch.empty(options.features).uniform_(-limit, limit, generator=generator).to(features)
    weight, bias = weight.requires_grad_(), features.new_zeros((), requires_grad=True)
    adam = torch.optim.Adam([weight, bias], options.rate, eps=1e-7, fused=True)
    progress = Progress("training")
    for epoch in range(options.epochs):
        order = torch.randperm(len(y), generator=generator).to(features.device)
        for rows in order.split(options.batch_size):
            adam.zero_grad()
            F.relu(1 - y[rows] * (features.index_select(0, rows) @ weight + bias)).mean().backward()
            adam.step()
        progress.report(f"epoch {epoch + 1} of {options.epochs}")
    return weight.detach(), bias.detach()


def _draw(
    points: Tensor, options: RandomFeatures, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    pixels, count = points.shape[1], options.features
    frequencies, phases = draw_features(options.kernel, options.sigma, pixels, count, generator)
    if options.kernel == "laplace_l1" and options.frequency_seed is not None:
        uniform = np.random.RandomState(options.frequency_seed).uniform(size=(pixels, count))
        cauchy = np.tan(np.pi * (uniform.T - 0.5)) / (options.sigma or pixels)
        frequencies = torch.from_numpy(cauchy).float().contiguous()
    return frequencies.to(points.device), phases.to(points.device)
