extends: apples
description: Apples whose ten shades show their values
stimuli:
  source: apples-graded
nourishment:
  looks: [red-1, red-2, red-3, red-4, red-5]
poison:
  looks: [blue-1, blue-2, blue-3, blue-4, blue-5]
