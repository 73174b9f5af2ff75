"""The kernels of Table 4.1, and the base class of a user's own. See docs/models.md."""

import lazy_loader

# Planning a run reads the kernels' names, and must not load torch. __init__.pyi lists the classes.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
