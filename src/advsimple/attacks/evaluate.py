"""Robust accuracy as each image's worst case over several attacks."""

import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from advsimple.arguments import (
    as_array,
    as_box,
    as_examples,
    as_labels,
    as_norm,
    as_radius,
    class_indices,
)
from advsimple.attacks.checks import Adapted, adapt, require_model
from advsimple.attacks.eot import RandomVictim
from advsimple.attacks.evaluation import Evaluation, SuspectEvaluation
from advsimple.attacks.grid import Grid
from advsimple.attacks.ledger import Budget, Ledger, Pool
from advsimple.attacks.minimal_norm import polish
from advsimple.attacks.pgd import pgd
from advsimple.attacks.stream import blocks_of, class_names, length_of, require_labels_once
from advsimple.attacks.suite import Member, suite
from advsimple.attacks.victim import Victim, default_batch, device_of, evaluation_mode, is_analytic
from advsimple.errors import InputError, require_count
from advsimple.kernels.base import tiles
from advsimple.models.base import Storable
from advsimple.models.layout import Layout
from advsimple.models.network import Snapshot
from advsimple.models.outputs import Reading
from advsimple.runtime.block_sizes import sizes_on
from advsimple.runtime.devices import full_precision, seeded
from advsimple.runtime.memory import shrinking
from advsimple.runtime.speed import keep_freed_memory
from advsimple.scikit.calls import BlackBox
from advsimple.scikit.convert import from_sklearn, is_estimator
from advsimple.threat import Threat

STEPS, PLAIN_STEPS = 100, 20
_SMALLEST_BATCH = 16
_QUIET_SECONDS = 2
# Of a stream's clean examples, about this many bytes are kept for `plot_examples`.
_KEPT_BYTES = 2**27


def evaluate(
    model: Any,
    x: Any,
    y: Any = None,
    norm: str | float = "l2",
    *,
    eps: Any,
    attack: Any = "strongest",
    steps: int | None = None,
    step_size: Any = None,
    restarts: int = 3,
    distances: bool = True,
    box: Any = True,
    seed: int = 0,
    batch_size: int | None = None,
    classes: Sequence[Any] | None = None,
    output: int | str | None = None,
    output_kind: str | None = None,
    bits: int | None = None,
) -> Evaluation:
    """Measure robust accuracy: attack each example within `eps`, and keep its worst case.

    The default suite follows AutoAttack (Croce and Hein, 2020), and docs/attacks.md describes it.

    Args:
        model: A torch module or a function from a batch to scores, probabilities or labels, or a
            fitted scikit-learn classifier. It runs in eval mode on its own device.
        x: The examples, shaped (N, ...), or a DataLoader or Dataset of pairs (x, y).
        y: Their true labels, as numbers, text or one-hot rows. None for a DataLoader or Dataset.
        norm: "l2" or "linf", in any usual spelling, such as "Linf" or 2.
        eps: The radius of the ball, in the units of `x`: a number, or text such as "8/255".
        attack: "strongest", one attack's name, a function (model, x, y, eps) -> examples, or a
            list of those.
        steps: The length of each search: 100 by default, and 20 for "pgd".
        step_size: The length of a step of "pgd": by default 2.5 eps / steps.
        restarts: How many times "apgd" runs.
        distances: Whether to go on to each example's nearest error, which takes longer.
        box: The range of the values: True for [0, 1], False for none, or (low, high).
        seed: An example's random starts depend only on this seed and on the example's values.
        batch_size: The most examples that the model gets at once.
        classes: The label of each score, for a model that does not name its classes.
        output: The position or key of the scores, for a model that returns several things.
        output_kind: "scores", "probabilities" or "labels", if the output does not show which.
        bits: With 8, only 8-bit images count as adversarial examples, so they can be saved.

    Returns:
        Each example's verdict, adversarial example and distance, and any doubts about the attack.
    """
    counts = {"steps": steps, "restarts": restarts, "batch_size": batch_size, "bits": bits}
    for name, count in counts.items():
        if count is not None:
            require_count(name, count, 1)
    members, eps = suite(attack, distances, bits), as_radius(eps)
    if step_size is not None:
        step_size = as_radius(step_size, "step_size", positive=True)
        if all(member.attack is not pgd for member in members):
            raise InputError("step_size is for attack='pgd'. Other attacks choose their own steps.")
    require_labels_once(x, y)
    stages = []
    for member in members:
        count = steps or (PLAIN_STEPS if member.attack is pgd else STEPS)
        stages.append((member, Budget(count, restarts, distances, step_size, member.by_name)))
    if isinstance(model, torch.export.ExportedProgram):
        model = model.module()
    elif not is_estimator(model):
        require_model(model)
    reading = Reading(output, output_kind, classes)
    keep_freed_memory()
    with torch.inference_mode(False), torch.no_grad(), evaluation_mode(model) as state:
        run = _Run(model, state, reading, as_norm(norm), as_box(box), eps, stages, int(seed))
        run.batch_size, run.bits, run.names = batch_size, bits, class_names(x)
        if y is None:
            result = run.attack(blocks_of(x, device_of(model, torch.device("cpu"))), length_of(x))
        else:
            result = run.attack([(x, y)], length_of(x))
            frames = (part for part in (x, y) if hasattr(part, "iloc"))
            result.index = next((frame.index for frame in frames), None)
    result.searched = any(member.attack is polish for member in members)
    work = sum(n for name, n in result.passes.items() if name not in ("gradient_check", "rounding"))
    if result.robust.any() and not work:
        result.warnings.append("None of the chosen attacks applies to this model.")
    for flag in result.flags:
        warnings.warn(f"Suspect evaluation: {flag}", SuspectEvaluation, stacklevel=2)
    return result


@dataclass
class _Run:
    """One call of `evaluate`. The model is tried on the first block of examples only."""

    model: Any
    state: Snapshot
    reading: Reading
    norm: str
    box: Any
    eps: float
    stages: list[tuple[Member, Budget]]
    seed: int
    batch_size: int | None = None
    bits: int | None = None
    # The data set's own names for its labels 0, 1, ..., if it has any.
    names: Sequence[str] = ()
    layout: Layout | None = None
    adapted: Adapted | None = None
    classes: list[Any] | None = None

    def attack(self, parts: Iterable[tuple[Any, Any]], total: int | None) -> Evaluation:
        results, done, kept = [], 0, 0
        with _progress_bar(total) as bar:
            for x, y in parts:
                model, images, y, threat = self._read(x, y)
                bar.total = max(bar.total or 0, done + len(images))
                device = device_of(model, images.device)
                work = partial(self._attack, model, images, y, threat, bar, done)
                with full_precision(device), seeded(self.seed + done, device):
                    result = shrinking(work)
                result.original = images if kept < _KEPT_BYTES else images[:0].clone()
                done, kept = done + len(images), kept + images.nbytes
                results.append(result)
        return Evaluation.join(results)

    def _read(self, x: Any, y: Any) -> tuple[Any, Tensor, Any, Threat]:
        """Return the model as a module or a function, the examples, their labels and the threat."""
        model, named = self.model, None
        if estimator := is_estimator(model):
            converted = from_sklearn(model, x)
            model, x, named = converted.model, converted.points, converted.classes.tolist()
        elif isinstance(model, Storable):
            x = model.check_layout(x, self.box or False)
            named = model.report.get("classes")
        elif torch.is_tensor(x) and not x.is_floating_point():
            # The first block of a stream sets the value of white for all later blocks.
            self.layout = self.layout or Layout(white=Layout.of(x, self.box).white)
            x = self.layout.check(x, self.box)
        # A model that was fitted to a data set's labels 0, 1, ... does not know their names.
        is_unnamed = self.names and named == list(range(len(named or ())))
        if self.reading.classes is None and not is_unnamed:
            self.reading = replace(self.reading, classes=named)
        images, box = as_examples(x, self.box, rescale=not estimator)
        threat = Threat(self.norm, box)
        threat.require_radius(self.eps, images[0].numel())
        if self.bits:
            Grid(threat, self.bits, images.flatten(1))  # It refuses examples that are off the grid.
        if own := self._own_labels():
            y = [own[place] for place in class_indices(y, len(images), range(len(own))).tolist()]
        return model, images, y, threat

    def _own_labels(self) -> list[Any]:
        """Return the model's label for each of the data set's classes, if their names match."""
        known = [] if self.reading.classes is None else self.reading.classes
        labels = {str(label): label for label in as_array(known, "classes").tolist()}
        return [labels[name] for name in self.names] if {*self.names} <= labels.keys() else []

    def _shown_classes(self, classes: list[Any]) -> list[Any]:
        """Return the names for the model's `classes`. Refuse a data set with fewer classes."""
        if not self.names or self._own_labels():
            return classes
        if len(self.names) < len(classes):
            raise InputError(
                f"the data set numbers its {len(self.names)} classes {self.names!r:.200} from 0, "
                f"but the model has {len(classes)}. Name the model's classes in the order of its "
                "scores, as classes=[...]."
            )
        is_numbered = classes in ([-1, 1], list(range(len(self.names))))
        return [*self.names] if is_numbered and len(self.names) == len(classes) else classes

    def _attack(
        self, model: Any, images: Tensor, y: Any, threat: Threat, bar: tqdm, done: int
    ) -> Evaluation:
        device, bar.n = device_of(model, images.device), done
        victim, adapted = self._victim(model, images, y, threat, lambda: bar.update(0))

        def flat(rows: slice) -> Tensor:
            return images[rows].flatten(1).to(device, adapted.input_dtype, copy=True)

        first_scores = partial(victim.scores, flat(slice(_SMALLEST_BATCH)))
        self.state.require_steady(first_scores)
        probe = victim.scores(flat(slice(2)))
        if adapted.labels is not None:
            self.classes, y = adapted.labels, as_labels(y, len(images))
        self.classes = self.classes or self.reading.classes_of(probe, y, len(images))
        labels = class_indices(y, len(images), self.classes)
        labels, blocks = 2 * labels - 1 if probe.ndim == 1 else labels, []
        sizes, shown = sizes_on(device, images[0].numel()), self._shown_classes(self.classes)
        # If all examples fit in memory, attacks may start from the examples of any block.
        pool = Pool(victim, flat(slice(None))) if images.numel() <= sizes.elements else None
        for rows in tiles(0, len(images), sizes.block):
            problem = flat(rows), labels[rows].to(device)
            ledger = Ledger(victim, threat, *problem, self.eps, self.seed, pool)
            for member, budget in self.stages:
                bar.set_postfix_str(member.name, refresh=False)
                ledger.run(member.name, member.attack, budget)
            blocks.append(ledger.result().like(images))
            bar.update(len(ledger.x))
        self.state.require_steady(first_scores)
        result = Evaluation.join(blocks)
        result.warnings = list(dict.fromkeys(adapted.warnings + result.warnings))
        result.classes = shown
        return result

    def _victim(
        self, model: Any, images: Tensor, y: Any, threat: Threat, on_pass: Callable[[], object]
    ) -> tuple[Victim, Adapted]:
        device, shape = device_of(model, images.device), images.shape[1:]
        light = is_analytic(model) or isinstance(model, BlackBox)
        batch = self.batch_size or default_batch(device, shape, light)
        if is_analytic(model):
            own = (weight.dtype for weight in model.parameters() if weight.is_floating_point())
            self.adapted = Adapted(model, next(own, images.dtype))
        elif light:
            self.adapted = Adapted(model, images.dtype, differentiate=None)
        else:
            batch = self.batch_size or min(batch, max(len(images), _SMALLEST_BATCH))
            self.adapted = self.adapted or adapt(model, images, y, batch, self.reading, device)
        adapted, interval = self.adapted, sizes_on(device, shape.numel()).check_interval
        scales = threat.scales(images).to(device, adapted.input_dtype)
        kind = RandomVictim if adapted.random else Victim
        settings = batch, on_pass, interval, adapted.differentiate, threat, scales
        return kind(adapted.model, shape, *settings), adapted


def _progress_bar(count: int | None) -> tqdm:
    """Show long work on a terminal or in a notebook, and nothing in a log."""
    disable = False if "ipykernel" in sys.modules else None
    look = {"desc": "Attacking", "unit": "image", "leave": False, "miniters": 0, "smoothing": 0}
    return tqdm(total=count, disable=disable, delay=_QUIET_SECONDS, **look)
