"""Whether a run is in the thesis's setting. Each obstacle is a sentence that says why not."""

from advsimple.pipeline.config.dataset import DatasetEntry

# The L2 radius of each of the thesis's data sets.
_RADII = {"mnist": 2, "cifar10": 0.5}


def data_obstacles(entry: DatasetEntry) -> list[str]:
    if entry.source not in _RADII:
        return [f"Other data: {entry.label}."]
    if entry.resize:
        return ["Resized images."]
    default_split = sorted(entry.positive or "56789") == list("56789")
    default_split &= sorted(entry.negative or "01234") == list("01234") and not entry.classes
    return [] if default_split else ["Another split of the classes."]


def radius_obstacles(entry: DatasetEntry) -> list[str]:
    same = entry.norm == "l2" and entry.eps == _RADII.get(entry.source, entry.eps)
    return [] if same else [f"Another threat: {entry.norm} radius {entry.eps:g}."]
