"""Writes a display list as SVG, in points. Its bytes depend on nothing but the list."""

import base64
from html import escape
from itertools import groupby

import numpy as np

from regpipe.figures import bitmaps
from regpipe.figures.shapes import VECTOR_POINTS, Area, Box, Image, Line, Markers, Page, Shape, Text
from regpipe.figures.style import FONT_SIZE, FONTS, INK, OUTLINES, printable
from regpipe.types import Array

_ANCHORS = {"left": "", "center": ' text-anchor="middle"', "right": ' text-anchor="end"'}
_STEPS = np.array([" %g %g", "M%g %gl"], object)
_STRAIGHT = 0.03  # points by which a vertex may lie off the line that replaces it
_HALVINGS = 6


def svg(page: Page, zoom: float = 1.0) -> bytes:
    """`zoom` is the size at which it is shown. It has no style sheet to leak into a page."""
    writer, body = _Writer(page.box), []
    for clip, shapes in groupby(page.shapes, lambda shape: shape.clip):
        inside = "".join(map(writer.element, shapes))
        body.append(writer.clipped(inside, clip) if clip else inside)
    width, height = 72 * page.box.width, 72 * page.box.height
    defined = "".join(one.format(name) for one, name in writer.defined.items())
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{zoom * width:.1f}pt" height="{zoom * height:.1f}pt" '
        f'viewBox="0 0 {width:.1f} {height:.1f}" stroke-linejoin="round" fill="{INK}" '
        f'font-family="{", ".join(FONTS)}, sans-serif" font-size="{FONT_SIZE:g}">'
        f'<defs>{defined}</defs><rect width="{width:.1f}" height="{height:.1f}" fill="#fff"/>'
        f"{''.join(body)}</svg>\n"
    ).encode()


class _Writer:
    def __init__(self, box: Box) -> None:
        self._left, self._top = box.left, box.bottom + box.height
        self.defined: dict[str, str] = {}  # ids, by the element that has `{}` in place of its own

    def element(self, shape: Shape) -> str:
        match shape:
            case Text():
                return self._text(shape)
            case Line():
                return self._line(shape)
            case Area():
                return self._area(shape)
            case Markers() if len(shape.xy) > VECTOR_POINTS:
                return self._image(bitmaps.stamped(shape), "")
            case Markers():
                return self._markers(shape)
        assert isinstance(shape, Image)
        return self._image(
            shape, ' image-rendering="optimizeSpeed" style="image-rendering:pixelated"'
        )

    def clipped(self, elements: str, box: Box) -> str:
        name = self._define(f'<clipPath id="{{}}"><rect {self._frame(box)}/></clipPath>')
        return f'<g clip-path="url(#{name})">{elements}</g>'

    def _define(self, element: str) -> str:
        return self.defined.setdefault(element, f"s{len(self.defined)}")

    def _points(self, xy: Array) -> Array:
        return (xy - (self._left, self._top)) * (72, -72)

    def _place(self, x: float, y: float) -> tuple[str, str]:
        return f"{72 * (x - self._left):.1f}", f"{72 * (self._top - y):.1f}"

    def _frame(self, box: Box) -> str:
        x, y = self._place(box.left, box.bottom + box.height)
        return f'x="{x}" y="{y}" width="{72 * box.width:.1f}" height="{72 * box.height:.1f}"'

    def _text(self, text: Text) -> str:
        x, y = self._place(text.x, text.y)
        look = f'transform="translate({x} {y}) rotate(-90)"' if text.upward else f'x="{x}" y="{y}"'
        look += _ANCHORS[text.align] + f' fill="{text.colour}"' * (text.colour != INK)
        look += f' font-size="{text.size:g}"' * (text.size != FONT_SIZE)
        return f"<text {look}>{escape(printable(text.text), quote=False)}</text>"

    def _line(self, line: Line) -> str:
        look = _stroke(line.colour, line.alpha, line.width)
        if line.dashes:
            dashes = " ".join(f"{one:.3g}" for one in line.dashes)
            look += f' stroke-dasharray="{dashes}"'
        look += ' stroke-linecap="square"' * line.square_ends
        path = _path(self._points(line.xy))
        return path and f'<path d="{path}" fill="none"{look}/>'

    def _area(self, area: Area) -> str:
        look = _paint("fill", area.colour, area.alpha)
        if area.edge:
            look += _stroke(area.colour, area.edge_alpha, area.edge)
        path = _path(self._points(area.xy))
        if area.stacked:
            rings = "".join(f'<path d="M{ring}"/>' for ring in path.split("M")[1:])
            return f"<g{look}>{rings}</g>"
        return path and f'<path d="{path}"{look}/>'

    def _markers(self, markers: Markers) -> str:
        if markers.marker == "o":
            name = self._define(f'<circle id="{{}}" r="{markers.size / 2:.3g}"/>')
        else:
            corners = (OUTLINES[markers.marker] * (markers.size, -markers.size)).ravel()
            points = " ".join(f"{one:z.3g}" for one in corners)
            name = self._define(f'<polygon id="{{}}" points="{points}"/>')
        look = _paint("fill", markers.colour, markers.alpha)
        if markers.edge:
            look = ' fill="none"' + _stroke(markers.colour, markers.alpha, markers.edge)
        uses = f'<use xlink:href="#{name}" x="%.1f" y="%.1f"/>' * len(markers.xy)
        return f"<g{look}>{uses % tuple(self._points(markers.xy).ravel().tolist())}</g>"

    def _image(self, image: Image, look: str) -> str:
        data = base64.b64encode(bitmaps.png(image)).decode()
        return (
            f'<image {self._frame(image.box)} preserveAspectRatio="none"{look} '
            f'xlink:href="data:image/png;base64,{data}"/>'
        )


def _paint(part: str, colour: str, alpha: float) -> str:
    return f' {part}="{colour}"' + f' {part}-opacity="{alpha:.2g}"' * int(alpha < 1)


def _stroke(colour: str, alpha: float, width: float) -> str:
    return f'{_paint("stroke", colour, alpha)} stroke-width="{width:g}"'


def _path(points: Array) -> str:
    """Relative steps between places that are rounded first, so that no error adds up."""
    tenths = np.rint(10 * _simplified(points))
    finite = np.concatenate([[False], np.isfinite(tenths).all(axis=1), [False]])
    before, here, after = finite[:-2], finite[1:-1], finite[2:]
    kept = here & (before | after)
    tenths, starts = tenths[kept], ~before[kept]
    steps = tenths.copy()
    steps[1:] -= np.where(starts[1:, None], 0, tenths[:-1])
    path = "".join(_STEPS[starts.astype(np.intp)]) % tuple((steps.ravel() / 10 + 0.0).tolist())
    return path.replace(" 0.", " .").replace("-0.", "-.").replace(" -", "-").replace("l ", "l")


def _simplified(points: Array) -> Array:
    """Each pass drops every other vertex, if it lies on the way between its neighbours."""
    z = points[:, 0] + 1j * points[:, 1]
    for _ in range(_HALVINGS):
        if len(z) < 12:
            break
        before, here, after = z[:-2:2], z[1:-1:2], z[2::2]
        turn = (after - here) * (here - before).conj()  # the dot and cross products
        straight = (turn.real >= 0) & (np.abs(turn.imag) <= _STRAIGHT * np.abs(after - before))
        if not straight.any():
            break
        kept = np.ones(len(z), bool)
        kept[1:-1:2] = ~straight
        z = z[kept]
    return z.view(float).reshape(-1, 2)
