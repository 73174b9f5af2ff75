"""The constant classifier that does best on the training images."""

from advsimple.methods.constant import Constant
from advsimple.models.linear import LinearClassifier, majority_classifier
from advsimple.models.multiclass import OneVsRest
from advsimple.training.data import TrainingData


def fit(data: TrainingData, options: Constant) -> LinearClassifier | OneVsRest:
    labels, blank = data.drawn.labels(), data.drawn[:1].images().flatten() * 0
    if data.drawn.positive:
        return majority_classifier(labels, len(blank))
    commonest, classes = labels.bincount().argmax(), range(len(data.dataset.class_names))
    return OneVsRest([LinearClassifier(blank, float(k == commonest)) for k in classes])
