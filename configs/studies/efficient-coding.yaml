description: What do a cost on activity, and reconstructing the frame, take from survival?
frames: 400000
set:
  auxiliary.reconstruction: {layer: lgn, weight: 0}
grid:
  pressure:
    none: {}
    activity 0.03: {set: {auxiliary.activity: {layers: [lgn], weight: 0.03}}}
    activity 1: {set: {auxiliary.activity: {layers: [lgn], weight: 1}}}
    reconstruction 0.5: {set: {auxiliary.reconstruction.weight: 0.5}}
    reconstruction 1: {set: {auxiliary.reconstruction.weight: 1}}
evaluations:
  test: {lives: 60}
analyses: [sparsity, reconstruction]
figures: [mean_activity/lgn, reconstruction_error]
