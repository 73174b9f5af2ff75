"""The report's chapters, and each of the thesis's claims in plain words."""

from typing import NamedTuple


class Chapter(NamedTuple):
    title: str
    introduction: str


class Topic(NamedTuple):
    # The starts of the names of its rows in claims.csv.
    claims: tuple[str, ...]
    # The figure or table beside which they stand.
    target: str
    # What the thesis says.
    statement: str


# By the first figure or table of each. The others follow in the order of `pipeline.plan.targets`.
CHAPTERS = {
    "figure_1_0_1": Chapter(
        "Chapter 1: adversarial examples",
        "A change too small to see can make a classifier wrong. Natural accuracy is measured on "
        "clean images. Robust accuracy counts an image only if no change within a given radius "
        "makes the classifier wrong.",
    ),
    "figure_2_3_1": Chapter(
        "Chapter 2: does accuracy bring robustness?",
        "The two are aligned if improving one improves the other. On toy data, they are not.",
    ),
    "figure_3_2_1": Chapter(
        "Chapter 3: linear classifiers on Gaussian data",
        "Here both errors have formulas, so the whole trade-off can be drawn.",
    ),
    "table_4_1": Chapter(
        "Chapter 4: kernel classifiers",
        "A kernel classifier, such as a support vector machine (SVM), weighs an image's similarity "
        "to stored images. The thesis splits the ten classes into the first five and the rest. "
        "Are kernels as fragile as neural networks?",
    ),
    "figure_4_4_1": Chapter(
        "Sections 4.4 and 4.5: margins",
        "An image's data margin is its distance to the nearest error. Its geometric margin, which "
        "an SVM maximises, is that distance among the kernel's features.",
    ),
    "robust_kernels": Chapter(
        "Sections 4.6 and 4.7: can kernels be robust?",
        "An attack can only show that a model is fragile. A certificate proves that no change "
        "within a radius works, so certified accuracy is a floor under robust accuracy.",
    ),
    "table_5_1": Chapter(
        "Chapter 5: retraining a network's last layer",
        "If a network's features are robust, only its last layer needs training against an attack.",
    ),
    "figure_linear_classifiers": Chapter("Extras", "These have no counterpart in the thesis."),
}

TOPICS = (
    Topic(
        ("Section 2.3", "Theorem 2.4.1", "Lemma 2.4.2"),
        "figure_2_3_1",
        "On toy data, the most accurate classifier is the least robust",
    ),
    Topic(
        ("Theorem 3.2.1, as printed",),
        "figure_3_2_1",
        "Accuracy brings robustness on any two Gaussians (Theorem 3.2.1 as printed)",
    ),
    Topic(
        ("Equations 3.1", "Theorem 3.2.1, for", "Section 3.2"),
        "figure_3_2_1",
        "Accuracy brings robustness on round Gaussians",
    ),
    Topic(
        ("Theorem 3.3", "Corollary 3.3", "Section 3.3"),
        "figure_3_3_1",
        "On stretched Gaussians the two trade off, along a known curve",
    ),
    Topic(("Section 4.3",), "table_4_2", "Plain kernels are as fragile as plain networks"),
    Topic(
        ("Theorem 4.4.4", "Section 4.5"),
        "figure_4_5_1",
        "An RBF SVM's margin loosely bounds, and closely predicts, the distance to an error",
    ),
    Topic(
        ("Section 4.7: the losses",),
        "robust_kernels",
        "The thesis's robust losses do no better than a constant",
    ),
    Topic(("Chapter 4",), "robust_kernels", "No kernel classifier is more robust than a constant"),
    Topic(
        ("Section 4.7: the conjecture",), "robust_kernels", "No kernel classifier is highly robust"
    ),
    Topic(
        ("Section 5.1",),
        "table_5_1",
        "A new last layer is robust only on features that were trained to be",
    ),
)
