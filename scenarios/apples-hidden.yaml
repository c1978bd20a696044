extends: apples
description: Red or blue apples nourish, drawn anew each life
rule: {kind: swap}
nourishment: {initial: 30, refill_tics: null}
poison: {initial: 30, refill_tics: null}
