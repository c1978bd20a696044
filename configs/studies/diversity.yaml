description: Is variety what makes a niche hard?
scenario: mnist
frames: 15000000
grid:
  exemplars:
    "1": {set: {stimuli.exemplars: 1}}
    "10": {set: {stimuli.exemplars: 10}}
    "400": {set: {stimuli.exemplars: 400}}
evaluations:
  seen: {exemplars: training}
  held-out: {exemplars: held-out}
figures: [nourishment_share]
scales:
  quick:
    evaluations: {seen: {lives: 100}, held-out: {lives: 100}}
    frames: 1500000
    grid:
      exemplars: {"400": null, all: {}}  # which is a cell of `recurrence`
  paper: {agent: paper-rnn, frames: 8000000000}
