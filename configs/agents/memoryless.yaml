extends: belief
description: A control for belief whose state is cleared after every step
brain:
  memory: false
