description: Is variety what makes a niche hard?
scenario: mnist
frames: 15000000
grid:
  stimuli.exemplars: [1, 10, 400]
evaluations:
  seen: {exemplars: training}
  held-out: {exemplars: held-out}
figures: [nourishment_share]
scales:
  paper: {agent: paper-rnn, frames: 8000000000}
