extends: default
description: The default agent with a finer retina, for telling patterns and digits apart
brain:
  retina:
    bipolar: {stride: 2}
    v1: {stride: 2}
