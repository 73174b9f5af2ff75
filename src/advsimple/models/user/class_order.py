"""Which of a network's logits belongs to which of the data set's classes.

An order is a list that holds, for each class, the index of its logit.
"""

import logging
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from advsimple.data.classes import are_numbers
from advsimple.errors import InputError


def stated_order(class_order: Sequence[int | str], names: Sequence[str]) -> list[int]:
    stated = [str(name) for name in class_order]
    if sorted(stated) != sorted(names):
        raise InputError(
            f"class_order must name each of the data set's classes once ({', '.join(names)}), "
            f"not {', '.join(stated)}."
        )
    return [stated.index(name) for name in names]


def evident_order(
    predicted: np.ndarray, classes: np.ndarray, names: Sequence[str], factory: str
) -> list[int]:
    """Return the data set's own order, unless the predictions clearly follow a common other one.

    Predictions that clearly follow some further order are refused.
    """
    order = list(range(len(names)))
    for reason, usual in _usual_orders(names).items():
        if clearly_better(predicted == np.take(usual, classes), predicted == classes):
            logging.getLogger("advsimple").warning("%s's logits are read %s.", factory, reason)
            order = usual
    # Of two classes, a network that has them swapped looks just like one that is bad.
    if len(names) > 2:
        # An order that is fitted to some images is judged on the others.
        half, counts = len(classes) // 2, np.zeros((len(names), len(names)))
        np.add.at(counts, (classes[:half], predicted[:half]), 1)
        counts[range(len(names)), order] += 0.5
        fitted = linear_sum_assignment(counts, maximize=True)[1]
        theirs, ours = ((predicted == np.take(each, classes))[half:] for each in (fitted, order))
        if clearly_better(theirs, ours):
            raise InputError(
                f"{factory} seems to order the classes otherwise than the data set: of {len(ours)} "
                f"images it gets {ours.sum()} right, but {theirs.sum()} with `class_order: "
                f"[{', '.join(names[k] for k in fitted.argsort())}]`. Set its `class_order` to the "
                "order that it was trained with."
            )
    return order


def clearly_better(right: np.ndarray, rival: np.ndarray) -> bool:
    """Say whether `right` mostly holds, and beats `rival` in a sign test by three deviations."""
    wins, losses = (right & ~rival).sum(), (rival & ~right).sum()
    return bool(right.mean() > 0.5 and wins - losses > 3 * np.sqrt(wins + losses))


def _usual_orders(names: Sequence[str]) -> dict[str, list[int]]:
    if not are_numbers(names):
        return {}
    orders = {"with the classes sorted as text, as by ImageFolder": sorted(names)}
    if list(map(int, names)) == list(range(1, 11)):
        orders["with the class 10 first, as SVHN's zero"] = [names[-1], *names[:-1]]
    return {reason: stated_order(theirs, names) for reason, theirs in orders.items()}
