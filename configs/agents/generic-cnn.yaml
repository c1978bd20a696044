extends: default
description: A control with three ordinary convolutions and no bottleneck
brain:
  retina:
    bipolar: null
    ganglion: null
    lgn: null
    v1: null
    conv1: {channels: 32, kernel: 8, stride: 4}
    conv2: {channels: 64, kernel: 4, stride: 2}
    conv3: {channels: 64, kernel: 3}
  activation: relu
