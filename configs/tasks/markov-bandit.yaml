# Each arm keeps its level with probability 0.9 a trial.
kind: independent-blocks
steps: 300
levels: [0.1, 0.9]
lengths: [{shape: geometric, mean: 10}]
