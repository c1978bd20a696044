extends: default
description: The default agent with a variational belief about what nourishes
brain:
  belief:
    horizon_steps: 16
    outcome_weight: 4
    ambient_colour: true
    attention_channels: 8
    learning_rate: 0.003
    gradient_clip: 4
training:
  discount: 0.96
  life_limit_tics: 600
