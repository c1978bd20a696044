extends: apples
description: Handwritten digits; 6 to 9 and 0 nourish, 1 to 5 poison
stimuli:
  source: mnist
nourishment:
  looks: [6, 7, 8, 9, 0]
poison:
  looks: [5, 4, 3, 2, 1]
