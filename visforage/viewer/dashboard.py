"""Draw one step: the view, a map, satiety, value, action probabilities and retinal activity."""

import math
from collections import deque

import numpy as np
import pygame
from pygame import Rect

from visforage.engine.process import FIELD_OF_VIEW_DEGREES, TICS_PER_SECOND
from visforage.engine.stage import ITEM_WIDTH
from visforage.runs.policies import BeliefReport
from visforage.runs.rollout import Step, Steps

SIZE = (1120, 720)
VIEW = Rect(16, 36, 640, 480)
_MAP = Rect(672, 36, 432, 300)
_BELIEF = Rect(964, 36, 140, 300)
_MAP_BESIDE_BELIEF = Rect(672, 36, 280, 300)
_SATIETY = Rect(672, 368, 432, 24)
_VALUE = Rect(672, 424, 240, 92)
_ACTIONS = Rect(928, 424, 177, 93)
_RETINA = Rect(16, 548, 1088, 140)
_TRACE_TICS = 10 * TICS_PER_SECOND
_MOST_CHANNELS, _MOST_LAYERS = 8, 6

_BACKGROUND, _PANEL, _TEXT, _FAINT = (22, 24, 28), (40, 44, 52), (232, 232, 232), (150, 156, 166)
_NOURISHMENT, _POISON, _ACCENT = (240, 160, 50), (150, 130, 255), (90, 200, 220)
_PROPS = {"obstacle": (130, 130, 130), "predator": (235, 60, 70)}
_OTHER_PROP = (90, 130, 90)
_MOST_LATENTS = 6
Colour = tuple[int, int, int]


class Dashboard:
    """Draws onto `surface`, which needs no display. A player is not shown what items are worth."""

    def __init__(self, playing: bool = False) -> None:
        self._playing = playing
        pygame.font.init()
        self.surface = pygame.Surface(SIZE)
        self._font = pygame.font.Font(None, 22)
        self._history: deque[tuple[int, float, float, float, float]] = deque(maxlen=_TRACE_TICS)
        self._life = -1
        self._latent_range = 1.0
        self._lifespans: list[int] = []

    def add(self, batch: Steps) -> None:
        """Take in the next step of a one-world rollout, whether or not it will be drawn."""
        self.batch, step = batch, batch.steps[0]
        if step.life != self._life:
            self._life = step.life
            self._history.clear()
        eaten = sum(pickup.value for pickup in step.pickups)
        value = float(batch.decisions.value[0])  # pygame refuses float32
        self._history.append((step.tic, step.pose.x, step.pose.y, value, eaten))
        if step.ecology.over:
            self._lifespans.append(step.ecology.tics)

    def draw(self, footer: str = "") -> pygame.Surface:
        step, decisions = self.batch.steps[0], self.batch.decisions
        self.surface.fill(_BACKGROUND)
        title = f"View: life {step.life + 1}, tic {step.tic:,}"
        if self._lifespans:
            title += f" (the last life lasted {self._lifespans[-1]:,} tics)"
        self._panel(VIEW, title)
        self._image(self.batch.observations["image"][0], VIEW)
        self._draw_map(step, _MAP_BESIDE_BELIEF if decisions.belief else _MAP)
        if decisions.belief:
            self._draw_belief(decisions.belief, step.action)
        self._draw_satiety(step)
        self._draw_value(step)
        self._draw_actions(decisions.probabilities[0], step.action)
        self._draw_retina(decisions.activity)
        self._text(footer, _FAINT, bottomleft=(VIEW.left, SIZE[1] - 8))
        return self.surface

    def _draw_map(self, step: Step, area: Rect) -> None:
        self._panel(area, "From above")
        if not self._playing:
            key = self._text("poison", _POISON, bottomright=(area.right, area.top - 4))
            self._text("nourishment", _NOURISHMENT, bottomright=(key.left - 12, key.bottom))
        life, (x, y, heading) = step.ecology, step.pose
        arena = life.scenario.arena
        scale = min(area.size) / 2 / (1.08 * max(arena.item_range, abs(x), abs(y)) + ITEM_WIDTH)

        def at(east: float, north: float) -> tuple[float, float]:
            return area.centerx + east * scale, area.centery - north * scale

        self.surface.set_clip(area)
        wall = arena.wall_distance
        pygame.draw.rect(self.surface, _FAINT, (at(-wall, wall), (2 * wall * scale,) * 2), 1)
        edges = [math.radians(heading + side * FIELD_OF_VIEW_DEGREES / 2) for side in (-1, 1)]
        reach = 2 * area.width / scale
        cone = [at(x + reach * math.cos(angle), y + reach * math.sin(angle)) for angle in edges]
        pygame.draw.polygon(self.surface, (56, 64, 76), [at(x, y), *cone])
        if len(self._history) > 1:
            pygame.draw.aalines(
                self.surface, _FAINT, False, [at(*past[1:3]) for past in self._history]
            )
        # The ecology is already past this step, and the map shows the moment of the view.
        radius = max(2, ITEM_WIDTH / 2 * scale)
        for item in sorted([*life.items.values(), *(each.item for each in step.pickups)]):
            colour = _FAINT if self._playing else _NOURISHMENT if item.kind.value > 0 else _POISON
            pygame.draw.circle(self.surface, colour, at(item.x, item.y), radius)
        for prop in life.props.values():
            square = Rect(at(prop.x, prop.y), (0, 0)).inflate(2 * radius, 2 * radius)
            self.surface.fill(_PROPS.get(prop.role, _OTHER_PROP), square)
        pygame.draw.circle(self.surface, _TEXT, at(x, y), 5)
        self.surface.set_clip(None)

    def _draw_belief(self, belief: BeliefReport, action: int) -> None:
        self._panel(_BELIEF, "Belief")
        row = Rect(_BELIEF.left + 6, _BELIEF.top + 6, _BELIEF.width - 12, 16)
        if belief.outcomes is not None:
            self._text("Expects now", _TEXT, topleft=row.topleft)
            poison, _, nourishment = belief.outcomes[0, action].tolist()
            for name, chance, colour in [
                ("food", nourishment, _NOURISHMENT),
                ("poison", poison, _POISON),
            ]:
                row.y += 22
                self._text(f"{name} {chance:.0%}", colour, topleft=row.topleft)
                row.y += 18
                self.surface.fill(_BACKGROUND, (*row.topleft, row.width, 10))
                self.surface.fill(colour, (*row.topleft, round(chance * row.width), 10))
            row.y += 26
        self._text("Latents ± 2 SD", _TEXT, topleft=row.topleft)
        means, spreads = (
            belief.mean[0, :_MOST_LATENTS],
            2 * belief.variance[0, :_MOST_LATENTS] ** 0.5,
        )
        self._latent_range = max(self._latent_range, float((abs(means) + spreads).max()))
        scale = row.width / 2 / self._latent_range
        for mean, spread in zip(means.tolist(), spreads.tolist(), strict=True):
            row.y += 24
            self.surface.fill(_BACKGROUND, row)
            bar = Rect(row.centerx + (mean - spread) * scale, row.top + 4, 2 * spread * scale, 8)
            self.surface.fill(_ACCENT, bar)
            self.surface.fill(_FAINT, (row.centerx, row.top, 1, row.height))
            pygame.draw.circle(self.surface, _TEXT, (row.centerx + mean * scale, row.centery), 3)

    def _draw_satiety(self, step: Step) -> None:
        life = step.ecology
        ceiling = life.scenario.satiety.ceiling
        self._panel(_SATIETY, f"Satiety: {step.satiety:.0f} of {ceiling:g}")
        bar = _SATIETY.copy()
        bar.width = round(bar.width * step.satiety / ceiling)
        self.surface.fill(_ACCENT, bar)
        if life.pickups:
            last = life.pickups[-1]
            colour = _NOURISHMENT if last.value > 0 else _POISON
            corner = (_SATIETY.right, _SATIETY.top - 4)
            self._text(f"last ate {last.item.kind.name[-30:]}", colour, bottomright=corner)

    def _draw_value(self, step: Step) -> None:
        trace = [past for past in self._history if past[0] > step.tic - _TRACE_TICS]
        values = [past[3] for past in trace]
        if math.isnan(values[-1]):
            self._panel(_VALUE, "Value")
            self._text("no estimate", _FAINT, center=_VALUE.center)
            return
        self._panel(_VALUE, f"Value: {values[-1]:.1f} (last 10 s)")
        low, high = math.floor(min(values)), math.floor(max(values)) + 1
        points = []
        for tic, _, _, value, eaten in trace:
            x = _VALUE.right - 1 - (step.tic - tic) / _TRACE_TICS * _VALUE.width
            points.append(
                (x, _VALUE.bottom - 1 - (value - low) / (high - low) * (_VALUE.height - 2))
            )
            if eaten:
                colour = _NOURISHMENT if eaten > 0 else _POISON
                pygame.draw.line(
                    self.surface, colour, (x, _VALUE.bottom - 10), (x, _VALUE.bottom - 1), 2
                )
        if len(points) > 1:
            pygame.draw.aalines(self.surface, _ACCENT, False, points)
        self._text(str(high), _FAINT, topleft=(_VALUE.left + 3, _VALUE.top + 3))
        self._text(str(low), _FAINT, bottomleft=(_VALUE.left + 3, _VALUE.bottom - 2))

    def _draw_actions(self, probabilities: np.ndarray, chosen: int) -> None:
        self._panel(_ACTIONS, "Actions (up: forward)")
        width, height = _ACTIONS.width // 3, _ACTIONS.height // 3
        for action, probability in enumerate(probabilities):
            move, turn = divmod(action, 3)
            row, column = (1, 0, 2)[move], (1, 0, 2)[turn]
            cell = Rect(_ACTIONS.left + column * width, _ACTIONS.top + row * height, width, height)
            self.surface.fill(
                pygame.Color(_PANEL).lerp((20, 130, 150), min(1.0, float(probability))), cell
            )
            pygame.draw.rect(self.surface, _TEXT if action == chosen else _BACKGROUND, cell, 1)
            self._text(f"{probability:.0%}", _TEXT, center=cell.center)

    def _draw_retina(self, activity: dict[str, np.ndarray]) -> None:
        layers = list(activity.items())[:_MOST_LAYERS]
        for index, (name, batch) in enumerate(layers):
            width = (_RETINA.width + 16) // len(layers)
            area = Rect(_RETINA.left + index * width, _RETINA.top, width - 16, _RETINA.height)
            maps = batch[0, :_MOST_CHANNELS]
            title = f"{name}: {len(maps)} of {batch.shape[1]} channels"
            self._text(title, _TEXT, bottomleft=(area.left, area.top - 4))
            low = maps.min()
            greys = (255 * (maps - low) / max(maps.max() - low, 1e-6)).astype(np.uint8)
            columns = min(4, len(maps))
            rows = math.ceil(len(maps) / columns)
            tile_width = min(area.width // columns, area.height // rows * 4 // 3)
            for channel, grey in enumerate(greys):
                row, column = divmod(channel, columns)
                tile = Rect(0, 0, tile_width - 2, tile_width * 3 // 4 - 2)
                tile.topleft = (area.left + column * tile_width, area.top + row * (tile.height + 2))
                self._image(grey[:, :, None].repeat(3, 2), tile)

    def _panel(self, area: Rect, title: str) -> None:
        self.surface.fill(_PANEL, area)
        self._text(title, _TEXT, bottomleft=(area.left, area.top - 4))

    def _image(self, rgb: np.ndarray, area: Rect) -> None:
        image = pygame.surfarray.make_surface(rgb.swapaxes(0, 1))
        self.surface.blit(pygame.transform.scale(image, area.size), area)

    def _text(self, text: str, colour: Colour, **position: tuple[int, int]) -> Rect:
        rendered = self._font.render(text, True, colour)
        return self.surface.blit(rendered, rendered.get_rect(**position))
