"""The margins of the thesis's section 4.4, and `certify`."""

import lazy_loader

# These modules hold public names, so they can be reached after a plain `import advsimple`.
__getattr__, _, _ = lazy_loader.attach(__name__, ["certify", "margins"])
