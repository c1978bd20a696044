extends: default
description: The default agent with a variational belief about what nourishes
brain:
  belief: {horizon_steps: 16, outcome_weight: 4, learning_rate: 0.003, gradient_clip: 4}
training:
  life_limit_tics: 600
