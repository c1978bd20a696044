"""Compile a stage: one walled arena and a set of sprites, as a cached ViZDoom package."""

import hashlib
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from visforage.engine import script, wad
from visforage.errors import InputError
from visforage.folders import cache, replacing
from visforage.stimuli import drawn
from visforage.stimuli.image_folder import read_texture
from visforage.stimuli.load import StimulusSet
from visforage.stimuli.palette import fit_palette, quantise

ITEM_WIDTH = 64
"""Map units. The body's eye is 41 above the ground."""

MAX_SPRITES = 65_000
"""The engine counts sprite frames in 16 bits, and draws the wrong thing or nothing past that."""

_VERSION = 2  # part of the cache key: raise it when a stage's content changes
_WALL_HEIGHT = 128
_PIXEL_ASPECT = 1.2  # the renderer stretches heights by this much
_FRAMES = "ABCDEFGHIJKLMNOP"
_FOG_COLOUR = np.array([224.0, 234.0, 234.0])  # the sky's, at the horizon
# At this light level, the engine draws what lies at a distance d in row 31 - 1280/d of the colour
# table. We fill each row with the fog that belongs to its distance.
_FOG_LIGHT, _SHADING_DISTANCE = 120, 1280


class Scenery(NamedTuple):
    """All of a stage but its sprites."""

    wall_distance: int
    ground: Path | None = None
    sky: Path | None = None
    fog_distance: float | None = None


def compile_stage(stimuli: StimulusSet, scenery: Scenery, chosen: np.ndarray | None = None) -> Path:
    """The package in which sprite `n` is image `n`, built unless it is in the cache.

    With a mask `chosen`, it holds only those images, in the palette of the whole set.
    """
    numbers = np.arange(len(stimuli.images)) if chosen is None else np.flatnonzero(chosen)
    if len(numbers) > MAX_SPRITES:
        raise InputError(
            f"stimuli: the engine can hold {MAX_SPRITES:,} training images and as many held-out "
            f"ones, not {len(numbers):,}. Lower stimuli.exemplars or stimuli.held_out."
        )
    own = {
        name: read_texture(path, size)
        for name, path, size in [
            ("GROUND", scenery.ground, (128, 128)),
            ("HEAVEN", scenery.sky, (256, 128)),
        ]
        if path
    }
    words = [_VERSION, stimuli.digest, scenery.wall_distance, scenery.fog_distance, *own]
    identity = b"".join([repr(words).encode(), *(a.tobytes() for a in (numbers, *own.values()))])
    path = cache("stages") / f"{hashlib.sha256(identity).hexdigest()[:24]}.wad"
    if not wad.is_whole(path):
        with replacing(path) as partial:
            wad.write_wad(partial, _lumps(stimuli.images, numbers, scenery, own))
    return path


def _lumps(
    images: np.ndarray, numbers: np.ndarray, scenery: Scenery, own: dict[str, np.ndarray]
) -> Iterator[wad.Lump]:
    textures = {"GROUND": drawn.ground(), "HEAVEN": drawn.sky(), "BOUNDARY": drawn.wall(), **own}
    palette = fit_palette(images, list(textures.values()))
    fog = np.zeros(wad.LIGHT_LEVELS)
    if scenery.fog_distance:
        distance = _SHADING_DISTANCE / (30.5 - np.arange(wad.LIGHT_LEVELS)).clip(0.01)
        fog = 1 - np.exp(-distance / scenery.fog_distance)
        foggy = [palette + each * (_FOG_COLOUR - palette) for each in fog[7::2]]
        palette = fit_palette(images, [*textures.values(), *np.rint(foggy).astype(np.uint8)])
    yield from wad.colour_tables(palette, fog, _FOG_COLOUR)

    states = [f"S{index}" for index in range(script.SPRITES_PER_ACTOR)]
    actors = [f"Forage{index}" for index in range(-(-len(images) // len(states)))]
    yield "DECORATE", _decorate(numbers, images.shape[2], states, actors).encode()
    yield "MAPINFO", b'map MAP01 "arena" { sky1 = "HEAVEN" music = "" nointermission }'
    yield "MAP01", b""
    yield (
        "TEXTMAP",
        _arena(scenery.wall_distance, _FOG_LIGHT if scenery.fog_distance else 255).encode(),
    )
    yield "BEHAVIOR", script.behavior(states, actors)
    yield "ENDMAP", b""

    yield "TX_START", b""
    for name, image in textures.items():
        yield name, wad.picture(quantise(image, palette) + 1)
    yield "F_SKY1", wad.picture(np.ones((64, 64), np.uint8))  # marks a ceiling as open sky
    yield "TX_END", b""

    yield "S_START", b""
    shown = images[numbers]
    sprites = (quantise(shown[..., :3], palette) + 1) * (shown[..., 3] > 0)
    for index, sprite in enumerate(sprites):
        yield "".join(_sprite_frame(index)) + "0", wad.picture(sprite)
    yield "S_END", b""


def _sprite_frame(index: int) -> tuple[str, str]:
    """A four-character sprite name that none of Doom's own has, and a frame letter."""
    sprite, frame = divmod(index, len(_FRAMES))
    return "0" + np.base_repr(sprite, 36).rjust(3, "0"), _FRAMES[frame]


def _decorate(numbers: np.ndarray, width: int, states: list[str], actors: list[str]) -> str:
    scale = ITEM_WIDTH / width
    lines = [
        "actor ForageItem : Inventory {",
        f"Radius 20 Height 56 XScale {scale:.6f} YScale {scale / _PIXEL_ASPECT:.6f}",
        "Inventory.MaxAmount 0 +INVENTORY.ALWAYSPICKUP +INVENTORY.QUIET +NOGRAVITY States {",
        'Ghost: "####" "#" -1 A_ChangeFlag("SPECIAL", 0)\nStop',
        'Solid: "####" "#" 0 A_ChangeFlag("SOLID", 1)\nGoto Ghost\n} }',
    ]
    for actor, members in groupby(enumerate(numbers.tolist()), lambda each: each[1] // len(states)):
        lines.append(f"actor {actors[actor]} : ForageItem {{ States {{ Spawn:")
        for index, number in members:
            sprite, frame = _sprite_frame(index)
            lines.append(f'{states[number % len(states)]}: "{sprite}" {frame} -1\nStop')
        lines.append("} }")
    return "\n".join(lines)


def _arena(wall_distance: int, light: int) -> str:
    lines = ['namespace = "zdoom";', "thing { x = 0; y = 0; type = 1; single = true; }"]
    for side, (x, y) in enumerate([(-1, -1), (-1, 1), (1, 1), (1, -1)]):
        lines += [
            f"vertex {{ x = {x * wall_distance}; y = {y * wall_distance}; }}",
            f"linedef {{ v1 = {side}; v2 = {(side + 1) % 4}; sidefront = {side};",
            "blocking = true; }",
            'sidedef { sector = 0; texturemiddle = "BOUNDARY"; nofakecontrast = true; }',
        ]
    lines.append(
        f'sector {{ texturefloor = "GROUND"; textureceiling = "F_SKY1"; '
        f"heightceiling = {_WALL_HEIGHT}; lightlevel = {light}; }}"
    )
    return "\n".join(lines)
