extends: apples
description: Photographs of ten kinds of object; five nourish
stimuli:
  source: cifar10
nourishment:
  looks: [cat, airplane, bird, truck, horse]
poison:
  looks: [ship, automobile, deer, dog, frog]
