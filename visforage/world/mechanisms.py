"""The built-in processes of a niche: supplies, patches, props and predators."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from visforage.errors import InputError
from visforage.world.ecology import CONTACT, Life, Mechanism, Prop
from visforage.world.options import Props
from visforage.world.rules import RULES
from visforage.world.scenario import Scenario, Supply

_BIRTH_CLEARANCE = 2 * CONTACT
_PLACING_TRIES = 30
_WANDER_RADIANS = 0.1  # of a roaming predator's heading, in a tic


class Stock(Mechanism):
    """Items that are replenished one at a time, up to a limit."""

    def __init__(self, supply: Supply) -> None:
        self.initial, self.most, self.interval = supply.initial, supply.most, supply.refill_tics
        self.kinds = supply.pairs()
        self.standing: set[int] = set()
        self.due = self.interval or math.inf

    def begin(self, life: Life) -> None:
        for _ in range(self.initial):
            self.grow(life)

    def step(self, life: Life) -> None:
        while life.tics >= self.due:
            self.due += self.interval or 0
            if len(self.standing) >= self.most:
                self.standing &= life.items.keys()
            if len(self.standing) < self.most:
                self.grow(life)

    def grow(self, life: Life, at: tuple[float, float] | None = None) -> None:
        look, value = self.kinds[int(life.rng.random() * len(self.kinds))]
        self.standing.add(life.spawn(look, value, at).id)


class Patch(Stock):
    """A stock of nourishment in one place."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario.nourishment)
        self.initial = self.most = scenario.patches.capacity
        self.interval = scenario.patches.regrow_tics

    def begin(self, life: Life) -> None:
        self.centre = life.spot()
        self.due = life.rng.uniform(0, life.scenario.patches.regrow_tics)  # patches are out of step
        super().begin(life)

    def grow(self, life: Life, at: tuple[float, float] | None = None) -> None:
        super().grow(life, life.spot(self.centre, life.scenario.patches.radius))


class Scatter(Mechanism):
    """Props that stand where they were put."""

    def __init__(self, role: str, props: Props, clearance: float = _BIRTH_CLEARANCE) -> None:
        self.role, self.spec, self.clearance = role, props, clearance

    def begin(self, life: Life) -> None:
        looks = life.rng.choice(self.spec.looks, self.spec.count).tolist()
        self.props = [life.spawn_prop(look, self.role, self._away(life)) for look in looks]

    def _away(self, life: Life) -> tuple[float, float]:
        """A place clear of the newborn, or else the farthest of those tried."""
        tried = []
        for _ in range(_PLACING_TRIES):
            place = life.spot()
            tried.append((math.dist(place, life.pose[:2]), place))
            if tried[-1][0] > self.clearance:
                break
        return max(tried)[1]


@dataclass
class _Hunter:
    prop: Prop
    heading: float
    """Radians."""
    resting_until: int = 0


class Hunt(Scatter):
    """Predators. Obstacles neither stop them nor hide the agent."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__("predator", scenario.predators, scenario.predators.sight_distance)

    def begin(self, life: Life) -> None:
        super().begin(life)
        self.hunters = [_Hunter(prop, life.rng.uniform(0, math.tau)) for prop in self.props]
        life.variables["injuries"] = 0

    def step(self, life: Life) -> None:
        scenario = life.scenario
        spec, tics, reach = scenario.predators, scenario.step_tics, scenario.arena.item_range
        body_x, body_y, _ = life.pose
        least_cosine = math.cos(math.radians(spec.sight_degrees / 2))
        turns = life.rng.normal(0, _WANDER_RADIANS * tics**0.5, len(self.hunters)).tolist()
        for hunter, turn in zip(self.hunters, turns, strict=True):
            if life.tics < hunter.resting_until or hunter.prop.id not in life.props:
                continue
            *_, x, y = life.props[hunter.prop.id]
            distance, towards = (
                math.hypot(body_x - x, body_y - y),
                math.atan2(body_y - y, body_x - x),
            )
            if max(abs(body_x - x), abs(body_y - y)) < CONTACT:
                life.pay("injury", spec.injury)
                life.variables["injuries"] = life.injuries = life.injuries + 1
                hunter.resting_until = life.tics + spec.rest_tics
                continue
            if (
                distance < spec.sight_distance
                and math.cos(towards - hunter.heading) >= least_cosine
            ):
                hunter.heading, stride = towards, min(spec.chase_speed * tics, distance)
            else:
                strayed = max(abs(x), abs(y)) > reach
                hunter.heading = turn + (math.atan2(-y, -x) if strayed else hunter.heading)
                stride = spec.roam_speed * tics
            east, north = stride * math.cos(hunter.heading), stride * math.sin(hunter.heading)
            life.move(hunter.prop, x + east, y + north)


def mechanisms_of(scenario: Scenario) -> list[Callable[[], Mechanism]]:
    """What makes each of a life's mechanisms, in the order in which they act."""
    makers: list[Callable[[], Mechanism]] = [
        partial(Hunt, scenario) if role == "predator" else partial(Scatter, role, props)
        for role, props in scenario.props.items()
    ]
    if scenario.rule:
        makers.append(partial(RULES[scenario.rule.kind], scenario, scenario.rule))
    else:
        makers += [partial(Stock, supply) for supply in (scenario.nourishment, scenario.poison)]
    makers += [partial(Patch, scenario)] * scenario.patches.count
    if code := scenario.code:
        makers.append(partial(code.load(Mechanism), **code.settings))
        try:
            makers[-1]()
        except TypeError as error:
            raise InputError(f"{code.path}: code.settings: {error}") from None
    return makers
