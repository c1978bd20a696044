extends: apples
description: Eight Gabor patches; those at 0 and 45 degrees nourish
stimuli:
  source: gabors
nourishment:
  looks: [0-low, 0-high, 45-low, 45-high]
poison:
  looks: [90-low, 90-high, 135-low, 135-high]
