extends: paper-ff
description: paper-ff with no activation functions; max pooling and the closing tanh remain
brain:
  activation: linear
