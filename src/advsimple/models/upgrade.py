"""Headers of model files that earlier releases wrote, brought up to date."""

from advsimple.storage.header import Header

# For each kind of model, the keys that were added to its description, and what they used to be.
_ADDED_KEYS = {"network": {"negative": None}}


def upgraded(header: Header) -> Header:
    """Return the header with every key that this release writes."""
    description = _ADDED_KEYS.get(header["kind"], {}) | header["model"]
    return {"layout": {}} | header | {"model": description}
