description: A bottleneck retina and a GRU that sense satiety, sized for a CPU
brain:
  image_size: [80, 60]
  retina:
    bipolar: {channels: 16, kernel: 4, stride: 4}
    ganglion: {channels: 32, kernel: 3, stride: 2}
    lgn: {channels: 8, kernel: 1}
    v1: {channels: 32, kernel: 3}
  dense: [128]
  senses: [satiety]
  core: {kind: gru, width: 128, bypass: true}
