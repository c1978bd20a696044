extends: apples
description: Apples in patches that deplete and regrow
nourishment: {initial: 0, refill_tics: null}
patches: {count: 4}
