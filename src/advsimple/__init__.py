"""Fit, attack and certify kernel classifiers. docs/library.md lists the public names."""

import lazy_loader

__version__ = "0.1.0"

# __init__.pyi lists the names. Each is imported on first use, since loading torch takes seconds.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
