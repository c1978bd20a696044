"""The fixed script inside every stage, and an assembler for the engine's ACS bytecode.

The script only places things and reports touches. Everything that a touch means is in Python.
"""

import struct
from enum import IntEnum

PLACE_BODY, PLACE_ITEM, _TOUCH, MAKE_PROP, MOVE = range(1, 6)
"""Script numbers."""

PROP_STATES = ("Ghost", "Solid")
"""The states that turn an item into something that cannot be eaten."""

REMOVE = 132
"""The line special that takes a thing out of the arena."""

RUN_SCRIPT = 84
"""The line special that runs a script at once, with up to four arguments."""

TOUCH_QUEUE = 59
"""Global 1 counts touches. The next 59 globals hold the latest ones, newest first."""

TIC_BITS = 6
"""A touch is the item's id, shifted left to make room for the low bits of the engine's clock."""

SPRITES_PER_ACTOR = 512

Code = list[int]
_SPAWN_FORCED = 36
_REACTION_TIME = 37


class Op(IntEnum):
    """The opcodes in use, with the engine's numbers."""

    TERMINATE = 1
    PUSH = 3
    ADD = 14
    DIVIDE = 17
    MODULO = 18
    PUSH_ARGUMENT = 28
    DROP = 54
    AND = 72
    SHIFT_LEFT = 76
    TIMER = 93
    SET_THING_SPECIAL = 180
    SET_GLOBAL = 181
    PUSH_GLOBAL = 182
    SET_ACTOR_PROPERTY = 245
    SET_ACTOR_ANGLE = 276
    SET_ACTOR_POSITION = 283
    SET_ACTOR_STATE = 334
    CALL_FUNCTION = 351


def _apply(op: Op, *operands: int | Code) -> Code:
    """Push each operand, a constant or the result of more code, then run `op`."""
    pushes = [[Op.PUSH, each] if isinstance(each, int) else each for each in operands]
    return [*(word for push in pushes for word in push), op]


def _arguments(count: int) -> list[Code]:
    return [[Op.PUSH_ARGUMENT, index] for index in range(count)]


def _place_body() -> Code:
    x, y, heading = _arguments(3)
    return [
        *_apply(Op.SET_ACTOR_POSITION, 0, x, y, 0, 0),
        Op.DROP,
        *_apply(Op.SET_ACTOR_ANGLE, 0, heading),
        *_apply(Op.SET_ACTOR_PROPERTY, 0, _REACTION_TIME, 0),  # or it ignores input for 7 tics
    ]


def _place_item() -> Code:
    item, sprite, x, y = _arguments(4)
    state = _apply(Op.MODULO, sprite, SPRITES_PER_ACTOR)
    actor = _apply(Op.ADD, _apply(Op.DIVIDE, sprite, SPRITES_PER_ACTOR), SPRITES_PER_ACTOR)
    return [
        *_apply(Op.CALL_FUNCTION, actor, x, y, 0, item, 0),
        6,
        _SPAWN_FORCED,
        Op.DROP,
        *_apply(Op.SET_ACTOR_STATE, item, state, 1),
        Op.DROP,
        *_apply(Op.SET_THING_SPECIAL, item, RUN_SCRIPT, _TOUCH, item, 0, 0, 0),
    ]


def _make_prop(first_state: int) -> Code:
    thing, solid = _arguments(2)
    return [*_apply(Op.SET_ACTOR_STATE, thing, _apply(Op.ADD, solid, first_state), 1), Op.DROP]


def _move() -> Code:
    thing, x, y = _arguments(3)
    return [*_apply(Op.SET_ACTOR_POSITION, thing, x, y, 0, 0), Op.DROP]


def _touch() -> Code:
    (item,) = _arguments(1)
    tic = _apply(Op.AND, [Op.TIMER], 2**TIC_BITS - 1)
    code: Code = []
    for slot in range(TOUCH_QUEUE, 1, -1):
        code += [Op.PUSH_GLOBAL, slot, Op.SET_GLOBAL, slot + 1]
    code += [*_apply(Op.ADD, _apply(Op.SHIFT_LEFT, item, TIC_BITS), tic), Op.SET_GLOBAL, 2]
    return [*code, *_apply(Op.ADD, [Op.PUSH_GLOBAL, 1], 1), Op.SET_GLOBAL, 1]


def behavior(states: list[str], actors: list[str]) -> bytes:
    """The BEHAVIOR lump. A sprite's number picks its state and its actor from these names."""
    scripts = [
        (PLACE_BODY, 3, _place_body()),
        (PLACE_ITEM, 4, _place_item()),
        (_TOUCH, 1, _touch()),
        (MAKE_PROP, 2, _make_prop(len(states) + len(actors))),
        (MOVE, 3, _move()),
    ]
    header_size = 8
    body = b""
    directory = [len(scripts)]
    for number, argument_count, code in scripts:
        directory += [number, header_size + len(body), argument_count]
        body += _words([*code, Op.TERMINATE])
    directory.append(len(strings := [*states, *actors, *PROP_STATES]))
    for text in strings:
        directory.append(header_size + len(body))
        body += text.encode("ascii") + b"\0"
    body += bytes(-len(body) % 4)
    return b"ACS\0" + _words([header_size + len(body)]) + body + _words(directory)


def _words(numbers: Code) -> bytes:
    return struct.pack(f"<{len(numbers)}i", *numbers)
