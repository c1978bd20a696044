extends: default
description: The default agent without memory
brain:
  core: {kind: feedforward}
