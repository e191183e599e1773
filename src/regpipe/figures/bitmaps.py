"""The bitmaps within an SVG. Few figures have one, so Pillow is imported on demand."""

import io
import math
from functools import lru_cache

import numpy as np

from regpipe.figures.shapes import Box, Image, Markers
from regpipe.figures.style import OUTLINES, channels
from regpipe.types import Array

_DOTS_PER_INCH = 150
_OPACITIES = 16  # so that a pixel takes four bits
_FINER = 8  # a marker is drawn so many times too large, and averaged for smooth edges


def stamped(markers: Markers) -> Image:
    """The markers as one bitmap, darker where they overlap."""
    stamp = _stamp(markers.marker, markers.size, markers.edge)
    cells = np.floor(markers.xy * _DOTS_PER_INCH).astype(np.intp)
    cells -= (corner := cells.min(axis=0))
    width, height = cells.max(axis=0) + len(stamp)
    places, counts = np.unique(cells[:, 1] * width + cells[:, 0], return_counts=True)
    depth = np.zeros(height * width, np.float32)  # minus the logarithm of the light let through
    for row, column in np.argwhere(stamp):
        opacity = min(markers.alpha * stamp[row, column], 0.999)
        depth[places + row * width + column] -= counts * math.log1p(-opacity)
    pixels = np.rint((1 - np.exp(-depth)) * (_OPACITIES - 1)).astype(np.uint8)
    palette = [(*channels(markers.colour), alpha) for alpha in np.linspace(0, 255, _OPACITIES)]
    box = Box(*np.r_[corner - len(stamp) // 2, width, height] / _DOTS_PER_INCH)
    return Image(box, pixels.reshape(height, width)[::-1], np.array(palette, np.uint8))


def png(image: Image) -> bytes:
    from PIL.Image import fromarray

    bitmap, file = fromarray(image.pixels), io.BytesIO()
    bitmap.putpalette(image.palette.tobytes(), "RGBA")
    bitmap.save(file, "png")
    return file.getvalue()


@lru_cache(64)
def _stamp(marker: str, size: float, edge: float) -> Array:
    """The share of each pixel that a marker on the middle one covers, the bottom row first."""
    from PIL.Image import new
    from PIL.ImageDraw import Draw

    side = 2 * math.ceil((0.71 * size + edge / 2) * _DOTS_PER_INCH / 72) + 1
    scale, middle = _FINER * _DOTS_PER_INCH / 72, (_FINER * side - 1) / 2
    fine = new("L", (_FINER * side, _FINER * side))
    turn = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    outline = np.c_[np.cos(turn), np.sin(turn)] / 2 if marker == "o" else OUTLINES[marker]
    corners = np.rint(middle + scale * size * np.r_[outline, outline[:2]]).ravel().tolist()
    if edge:
        Draw(fine).line(corners, 255, round(scale * edge), "curve")
    else:
        Draw(fine).polygon(corners, 255)
    return np.asarray(fine.reduce(_FINER)) / 255
