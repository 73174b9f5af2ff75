"""Drawing an image in a panel."""

import numpy as np
from matplotlib.axes import Axes


def draw_image(axes: Axes, image: np.ndarray) -> None:
    """Draw a grey or colour image (C, H, W) in [0, 1], with its contrast left as it is."""
    # "none" embeds the very pixels in a PDF, where resampling would blur a perturbation.
    axes.imshow(image.transpose(1, 2, 0), cmap="gray", vmin=0, vmax=1, interpolation="none")
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
