"""The report's chapters, and what is found about each of the thesis's claims, in plain words."""

from typing import NamedTuple


class Chapter(NamedTuple):
    title: str
    # Text between dollar signs is LaTeX.
    introduction: str
    # Its figures and tables that are shown. The others are folded away.
    shown: tuple[str, ...] = ()


class Topic(NamedTuple):
    # The starts of the names of its rows in claims.csv.
    claims: tuple[str, ...]
    # The figure or table beside which they stand.
    target: str
    # What we say if they hold, if one fails, and if they are undecided.
    holds: str
    fails: str
    question: str


# These come before the findings, and so not again in their chapters.
LEADING = ("figure_certified", "table_4_2")
# By the first figure or table of each. The others follow in the order of `pipeline.plan.targets`.
CHAPTERS = {
    "figure_1_0_1": Chapter(
        "Adversarial examples (Chapter 1)",
        "A change too small to see can make a classifier wrong. Natural accuracy is measured on "
        "clean images. Robust accuracy counts an image $x$ only if the classifier is right at "
        r"$x + \delta$ for every change with $\lVert\delta\rVert \le \varepsilon$, the radius. An "
        "attack searches for such a change, and the thesis's is projected gradient descent (PGD).",
        ("figure_1_0_1",),
    ),
    "figure_2_3_1": Chapter(
        "Does accuracy bring robustness? (Chapters 2 and 3)",
        "The two are aligned if improving one improves the other. On toy data they are not. For a "
        r"linear classifier $w$ on Gaussian classes with means $\pm\mu$ and covariance $\Sigma$, "
        r"the robust error is $Q((w \cdot \mu - \varepsilon \lVert w \rVert) / \sqrt{w \cdot "
        r"\Sigma w})$, where $Q$ is the normal tail, so the whole trade-off can be drawn.",
        ("figure_2_3_1", "figure_3_3_1"),
    ),
    "table_4_1": Chapter(
        "Are kernels as fragile as networks? (Chapter 4)",
        "A kernel classifier, such as a support vector machine (SVM), scores an image by its "
        r"similarity to stored images $z_j$: $f(x) = b + \sum_j \alpha_j k(x, z_j)$. Random "
        "Fourier features (RFF) approximate a kernel. The thesis splits ten classes into the first "
        "five and the rest, and conjectures that kernels and networks fail for the same reason.",
        ("table_4_1", "figure_4_3_1", "figure_transfer"),
    ),
    "figure_4_4_1": Chapter(
        "Margins (sections 4.4 and 4.5)",
        "An image's data margin is its distance to the nearest error. Its geometric margin, which "
        "an SVM maximises, is that distance among the kernel's features.",
        ("figure_4_5_1",),
    ),
    "robust_kernels": Chapter(
        "Can kernels be robust? (sections 4.6 and 4.7)",
        "An attack can only show that a model is fragile. A certificate proves that no change "
        "within a radius works, so certified accuracy is a floor under robust accuracy.",
        ("records", "figure_frontier"),
    ),
    "table_5_1": Chapter(
        "Retraining a network's last layer (Chapter 5)",
        "If a network's features are robust, only its last layer needs training against an attack.",
        ("table_5_1",),
    ),
    "figure_centres": Chapter(
        "Our method: centres trained on their certificate",
        r"We keep the thesis's RBF classifier, with $k(x, z) = \exp(-\lVert x - z \rVert^2 / "
        r"\sigma^2)$, but let its centres $z_j$ move. Each belongs to one label, whose score is "
        r"$s(x) = \sum_j \alpha_j k(x, z_j)$ over its own centres, with $\alpha_j > 0$. By "
        r"Jensen's inequality, $\log s(x + \delta)$ is at least a weighted mean of its terms' "
        r"logarithms. The part $\lVert\delta\rVert^2$ is the same in every term and cancels "
        r"between labels, which leaves a bound that is linear in $\delta$. Its worst case within "
        "the radius is the certificate. Training moves the centres to raise it, "
        r"while $\sigma$ shrinks. The kernel ends so narrow that the model acts almost as a "
        "nearest-prototype classifier.",
        ("figure_centres", "nearest_centres"),
    ),
    "figure_linear_classifiers": Chapter("Further figures", "These have no match in the thesis."),
}

TOPICS = (
    Topic(
        ("Section 4.3",),
        "audit",
        "Plain kernels lose their accuracy under attack, as plain networks do",
        "Plain kernels and plain networks differ in how much accuracy they lose under attack",
        "Do plain kernels lose as much accuracy under attack as plain networks",
    ),
    Topic(
        ("Section 4.7: the losses",),
        "robust_kernels",
        "The thesis's robust losses do no better than a constant, as it saw",
        "One of the thesis's own robust losses beats a constant under attack, where it saw none do",
        "Do the thesis's robust losses beat a constant",
    ),
    Topic(
        ("Theorem 4.4.4", "Section 4.5"),
        "figure_4_5_1",
        "An RBF SVM's margin loosely bounds, and closely predicts, the distance to an error",
        "An RBF SVM's margin does not follow the distance to an error as the thesis reports",
        "Does an RBF SVM's margin predict the distance to an error",
    ),
    Topic(
        ("Section 5.1",),
        "table_5_1",
        "A new last layer is robust only on features that were trained to be",
        "Retraining a last layer does not give what the thesis reports",
        "Is a new last layer robust only on features that were trained to be",
    ),
    Topic(
        ("Section 2.3", "Theorem 2.4.1", "Lemma 2.4.2"),
        "figure_2_3_1",
        "On toy data the most accurate classifier is the least robust, as the thesis proves",
        "A claim about the toy data fails its numerical check",
        "Is the most accurate classifier of the toy data the least robust",
    ),
    Topic(
        ("Equations 3.1", "Theorem 3.", "Section 3.", "Corollary 3.3"),
        "figure_3_3_1",
        "Accuracy brings robustness on round Gaussians, and trades off with it on stretched ones",
        "A claim about Gaussian data fails its numerical check",
        "Does accuracy bring robustness on Gaussian data",
    ),
)
# Claims whose findings come with their own figures.
PLACES = {
    "Chapter 4: the same root cause": "figure_transfer",
    "Chapter 4: no more than": "robust_kernels",
    "Section 4.7: the conjecture": "robust_kernels",
} | {claim: topic.target for topic in TOPICS for claim in topic.claims}
