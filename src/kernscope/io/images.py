"""A folder of images as one array, each image as a viewer shows it."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from kernscope._runtime.store import stored
from kernscope.errors import InputError
from kernscope.io.failures import reading

_QUARTER_TURNS = (5, 6, 7, 8)
"""The EXIF orientations that exchange width and height."""


def read_images(folder: Path, paths: Sequence[Path]) -> np.ndarray:
    modes = set()
    sizes: dict[tuple[int, ...], Path] = {}
    for path in paths:
        with reading(path), _opened(path) as image:
            modes.add(image.mode)
            # Pillow itself turns a TIFF, and its size.
            turned = image.format != "TIFF" and _orientation(image) in _QUARTER_TURNS
            sizes.setdefault(image.size[::-1] if turned else image.size, path)
    if len(sizes) > 1:
        said = " and ".join(f"{p.name} is {w} x {h}" for (w, h), p in islice(sizes.items(), 2))
        raise InputError(f"The images in {folder} must have one size, but {said}.")
    grey = {Image.getmodebase(mode) for mode in modes} == {"L"}
    mode = "RGB" if not grey else "L" if modes <= {"1", "L", "LA"} else "F"

    def pixels(path: Path) -> np.ndarray:
        with reading(path), _opened(path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            shown = _flattened(image) if image.has_transparency_data and mode != "F" else image
            return np.array(shown.convert(mode))[None]

    first = pixels(paths[0])
    return stored(str(folder), map(pixels, paths), (len(paths), *first.shape[1:]), first.dtype)


def _opened(path: Path) -> Image.Image:
    try:
        return Image.open(path)
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _flattened(image: Image.Image) -> Image.Image:
    """On white, unless it is drawn in white alone and would vanish."""
    drawn = image.convert("RGBA")
    shown = Image.alpha_composite(Image.new("RGBA", image.size, "white"), drawn)
    if np.asarray(shown).min() == 255:
        return Image.alpha_composite(Image.new("RGBA", image.size, "black"), drawn)
    return shown
