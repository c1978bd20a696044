description: Does a tight bottleneck give centre-surround fields (Lindsey et al. 2019)?
scenario: cifar10
agent: lindsey
grid:
  brain.retina.ganglion.channels: [1, 32]
  history:
    untrained: {frames: 0}
    classifying:
      frames: 0
      pretrain_images: 60000
      set:  # a plain classifier, like the original; Muon would leave its fields speckled
        brain.activation: relu
        training.optimiser: adam
        training.learning_rate: 0.001
        brain.renormalise: false
    foraging: {frames: 1000000}
evaluations:
  test: {lives: 30}
analyses: [field_shapes]
figures: [dog_r2/ganglion, dog_balance/ganglion, orientation_index/ganglion, orientation_index/v1]
scales:
  quick:
    grid: {history: {foraging: {frames: 150000}}}
  paper:
    evaluations: {test: {lives: 300}}
    grid:
      history:
        classifying: {pretrain_images: 1000000}
        foraging: {frames: 8000000000}
