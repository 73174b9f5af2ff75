"""A user's data set in a folder, with one subfolder of images for each class."""

import numpy as np

from advsimple.data.image_files import read_images
from advsimple.data.labelled import Labelled, ReadOptions, Source
from advsimple.data.notes import taking_notes
from advsimple.data.sources.listing import list_splits
from advsimple.errors import InputError


def read_folder(options: ReadOptions) -> Source:
    with taking_notes() as notes:
        try:
            splits = list_splits(options.path, notes)
        except PermissionError as error:
            raise InputError(f"{error.filename} cannot be read. Check its permissions.") from error
        pixels = read_images([file for files in splits.values() for file in files], options, notes)
    parts = np.split(pixels, np.cumsum([len(files) for files in splits.values()])[:-1])
    return Source.of(
        {
            split: Labelled(images, np.array(list(files.values())))
            for (split, files), images in zip(splits.items(), parts, strict=True)
        }
    )
