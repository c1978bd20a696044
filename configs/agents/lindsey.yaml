description: The retina of Lindsey et al. (2019), with 9×9 kernels and a one-channel bottleneck
brain:
  image_size: [40, 30]
  grey: true
  retina:
    bipolar: {channels: 32, kernel: 9, padding: 4}
    ganglion: {channels: 1, kernel: 9, padding: 4}
    v1: {channels: 32, kernel: 9, padding: 4, pool: 3}
  initial_scale: 0.15
  dense: [128]
  senses: [satiety]
  core: {kind: feedforward, width: 128, bypass: true}
