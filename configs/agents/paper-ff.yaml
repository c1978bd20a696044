description: The feedforward network of Sokoloski et al. (2024), which senses only the image
brain:
  image_size: [160, 120]
  retina:
    bipolar: {channels: 16, kernel: 3, pool: 3}
    ganglion: {channels: 32, kernel: 3, pool: 3}
    lgn: {channels: 32, kernel: 1}
    v1: {channels: 64, kernel: 4, pool: 4, pooling: max}
  activation: elu
  dense: [32, 32]
  core: {kind: feedforward, width: 32}
  action_heads: separate
