"""A contact sheet of a niche's items."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont
lazy from matplotlib.font_manager import findfont

from visforage.stimuli.load import StimulusSet

TRAINING_SHOWN = 12
HELD_OUT_SHOWN = 4

_TILE = 64
_GAP = 6
_MARGIN = 16
_HEADER = 40
_PAPER = (255, 255, 255)
_TRAINING_GROUND = (232, 236, 232)
_HELD_OUT_GROUND = (255, 226, 170)
_INK = (25, 25, 25)
_FAINT_INK = (100, 100, 100)


def contact_sheet(stimuli: StimulusSet, rows: Sequence[tuple[str, int]]) -> Image.Image:
    """One row for each (caption, look index): its counts, training exemplars and held-out ones."""
    face = findfont("DejaVu Sans")
    font, small_font = ImageFont.truetype(face, 16), ImageFont.truetype(face, 13)
    training = [np.flatnonzero((stimuli.look == look) & ~stimuli.held_out) for _, look in rows]
    held_out = [np.flatnonzero((stimuli.look == look) & stimuli.held_out) for _, look in rows]
    counts = [
        f"{len(trained):,} training, {len(held):,} held out"
        for trained, held in zip(training, held_out, strict=True)
    ]
    widths = [font.getlength(caption) for caption, _ in rows]
    widths += [small_font.getlength(count) for count in counts]
    pitch = _TILE + _GAP
    height = _HEADER + len(rows) * pitch + _GAP + _MARGIN

    panels, left = [], int(max(widths, default=0)) + 2 * _MARGIN
    for title, members, most, ground in (
        ("training", training, TRAINING_SHOWN, _TRAINING_GROUND),
        ("held out", held_out, HELD_OUT_SHOWN, _HELD_OUT_GROUND),
    ):
        if columns := min(max(map(len, members), default=0), most):
            right = left + columns * pitch + _GAP
            panels.append((title, [indices[:most] for indices in members], ground, left, right))
            left = right + _MARGIN

    sheet = Image.new("RGB", (left, height), _PAPER)
    pen = ImageDraw.Draw(sheet)
    tops = [_HEADER + _GAP + row * pitch for row in range(len(rows))]
    for (caption, _), count, top in zip(rows, counts, tops, strict=True):
        pen.text((_MARGIN, top + 12), caption, _INK, font)
        pen.text((_MARGIN, top + 35), count, _FAINT_INK, small_font)
    for title, members, ground, left, right in panels:
        pen.text((left + _GAP, _MARGIN), title, _INK, font)
        pen.rectangle((left, _HEADER, right - 1, height - _MARGIN - 1), ground)
        for indices, top in zip(members, tops, strict=True):
            for column, index in enumerate(indices):
                tile = _tile(stimuli.images[index])
                sheet.paste(tile, (left + _GAP + column * pitch, top), tile)
    return sheet


def _tile(sprite: np.ndarray) -> Image.Image:
    """Small sprites keep their square pixels, as they do in the world."""
    method = Image.Resampling.NEAREST if len(sprite) <= _TILE else Image.Resampling.BOX
    return Image.fromarray(sprite).resize((_TILE, _TILE), method)
