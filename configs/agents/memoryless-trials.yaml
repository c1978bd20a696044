extends: belief-trials
description: A control for belief-trials whose state is cleared after every step
brain:
  memory: false
