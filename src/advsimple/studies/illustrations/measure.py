"""The images of Figures 1.0.1 and 1.0.2: one under a targeted attack, and some darkened."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_sample_image
from torch import Tensor, nn
from torchvision.datasets.utils import calculate_md5

from advsimple.attacks.targeted import attack_8_bit
from advsimple.data.dataset import Examples, in_thesis_order, load_dataset
from advsimple.data.image_files import read_images
from advsimple.data.labelled import ReadOptions, taking_notes
from advsimple.errors import InputError, nearest
from advsimple.models.files import load_model
from advsimple.models.published.pretrained import fetch_weights, load_photo_classifier
from advsimple.pipeline.jobs.gpu import claim_device
from advsimple.pipeline.plan.job import JobContext
from advsimple.storage.arrays import write_arrays
from advsimple.storage.atomic import write_text
from advsimple.storage.header import Header, encode_header
from advsimple.studies.illustrations.study import Darkening, DigitAttack, Photo, PhotoModel

# Classifiers see about 224 pixels a side, so more than this would only slow the attack.
_LONGEST_SIDE = 640
_SAMPLE_CREDIT = (
    "Photo by danielbuechele (flickr.com/photos/danielbuechele/6061409035), CC BY 2.0 "
    "(creativecommons.org/licenses/by/2.0); the adversarial image is a modified copy."
)
_IMAGES = 10


def download_photo_model(context: JobContext, options: PhotoModel, classifier: Path) -> None:
    weights = fetch_weights(options.name, options.classifier)
    facts = context.provenance(options) | {"md5": {weights.name: calculate_md5(weights)}}
    write_text(classifier, encode_header(facts))


def attack_photo(context: JobContext, options: Photo, photo: Path) -> None:
    device = claim_device(context.execution)
    pixels, credit = load_photo(options.path)
    model, class_names = load_photo_classifier(options.classifier, options.name, options.labels)
    kind = f"{'zero-shot, ' * (options.classifier != 'timm')}{len(class_names)} classes"
    write_showcase(
        photo,
        model.to(device),
        torch.from_numpy(pixels).to(device),
        class_names,
        target=find_class(options.target, class_names),
        eps=options.eps,
        steps=options.steps,
        description=f"Classifier: {Path(options.name).name} ({kind}). {credit}",
        provenance=context.provenance(options),
    )


def load_photo(path: str | Path | None) -> tuple[np.ndarray, str]:
    """Return uint8 pixels (3, H, W) and a credit line. None gives scikit-learn's sample photo."""
    if path is None:
        return np.array(load_sample_image("china.jpg")).transpose(2, 0, 1), _SAMPLE_CREDIT
    with taking_notes() as notes:
        (pixels,) = read_images([Path(path)], ReadOptions(Path(path)), notes)
    if pixels.dtype != np.uint8:
        pixels = np.rint(255 * pixels).astype(np.uint8)
    photo = Image.fromarray(np.dstack(list(np.broadcast_to(pixels, (3, *pixels.shape[1:])))))
    photo.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return np.array(photo).transpose(2, 0, 1), f"Photo: {Path(path).name}."


def find_class(target: int | str | None, class_names: Sequence[str]) -> int | None:
    """Return the index of the class with this name, or else with this index."""
    if target is None:
        return None
    folded = [name.casefold() for name in class_names]
    if str(target) in class_names:
        return class_names.index(str(target))
    if str(target).casefold() in folded:
        return folded.index(str(target).casefold())
    if str(target).isdecimal() and int(target) < len(class_names):
        return int(target)
    raise InputError(
        f"The target {target!r} is not one of the classifier's {len(class_names)} classes. "
        f"Did you mean {nearest(str(target), class_names)!r}?"
    )


def first_correct(model: nn.Module, examples: Examples, target: int | None) -> tuple[int, Tensor]:
    """Return the first correctly classified image that is not of class `target`, in 8 bits."""
    for index, label in enumerate(examples.classes.tolist()):
        pixels = (255 * examples[index : index + 1].images()[0]).round().to(torch.uint8)
        if label != target and int(_probabilities(model, pixels).argmax()) == label:
            return index, pixels
    raise InputError("The network classifies no test image correctly. Train it for longer.")


def write_showcase(
    path: Path,
    model: nn.Module,
    pixels: Tensor,
    class_names: Sequence[str],
    *,
    target: int | None,
    eps: float,
    steps: int,
    description: str,
    provenance: Header,
) -> None:
    """Attack `pixels`, uint8 (C, H, W), towards `target` (None: the runner-up class).

    `description` names the classifier and the image, and is printed under the figure.
    """
    before = _probabilities(model, pixels)
    predicted, runner_up = before.topk(2).indices.tolist()
    if target == predicted:
        raise InputError(
            f"The image is already classified as {class_names[predicted]!r}. Choose another target."
        )
    target = runner_up if target is None else target
    adversarial = attack_8_bit(model, pixels, target, eps=eps, steps=steps)
    arrays = {
        "images": torch.stack([pixels, adversarial]).cpu().numpy(),
        "probabilities": torch.stack([before, _probabilities(model, adversarial)]).cpu().numpy(),
    }
    facts = {
        "class_names": list(class_names),
        "target": target,
        "eps": eps,
        "steps": steps,
        "description": description,
        "device": pixels.device.type,
    }
    write_arrays(path, arrays, {**provenance, **facts})


@torch.no_grad()
def _probabilities(model: nn.Module, pixels: Tensor) -> Tensor:
    return model(pixels[None] / 255)[0].cpu().double().softmax(dim=0)


def attack_digit(
    context: JobContext, options: DigitAttack, data: Path, model: Path, photo: Path
) -> None:
    """Attack a network of this run on its original classes, and not on the binary task."""
    dataset = load_dataset(data)
    network = load_model(model, run_factory=True).get_submodule("network")
    if network(dataset.test[:1].images()).shape[1] != len(dataset.class_names):
        raise InputError(f"photo.classifier: {options.classifier} needs a logit for each class.")
    target = find_class(options.target, dataset.class_names)
    index, pixels = first_correct(network, dataset.test, target)
    write_showcase(
        photo,
        network,
        pixels,
        dataset.class_names,
        target=target,
        eps=options.eps,
        steps=options.steps,
        description=f"Classifier: a network of this run ({len(dataset.class_names)} classes), on "
        f"test image {index + 1} of {len(dataset.test):,} from {options.dataset_label}.",
        provenance=context.provenance(options),
    )


def darken(context: JobContext, options: Darkening, data: Path, darkened: Path) -> None:
    images = in_thesis_order(load_dataset(data).test, _IMAGES).images().numpy()
    arrays = {"images": darken_left_halves(images, options.radii), "radii": np.array(options.radii)}
    write_arrays(darkened, arrays, context.provenance(options))


def darken_left_halves(images: np.ndarray, radii: Sequence[float]) -> np.ndarray:
    """Lower the left half of images (N, C, H, W) by each radius, given in 255ths.

    Returns (R, N, C, H, W), clipped at 0.
    """
    left = np.arange(images.shape[-1]) < images.shape[-1] // 2
    return np.stack([(images - left * radius / 255).clip(min=0) for radius in radii], dtype="f4")
