extends: recurrence
description: Do harder looks need a bigger brain?
grid:
  brain.core.kind: [gru]
  retina:
    full: {}
    quarter:
      set:
        brain.retina.bipolar.channels: 4
        brain.retina.ganglion.channels: 8
        brain.retina.lgn.channels: 2
        brain.retina.v1.channels: 8
skip:
  - {niche: gabors, retina: quarter}
  - {niche: cifar10, retina: quarter}
scales:
  paper:
    grid:
      retina:
        quarter:
          set: {brain.retina.lgn.channels: 8, brain.retina.v1.channels: 16}
