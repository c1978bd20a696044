description: Does a satiety signal reduce waste?
scenario: apples-graded
frames: 15000000
set: {training.discount: 0.99}
grid:
  brain.core.kind: [feedforward, gru]
  signal:
    without: {set: {brain.senses: []}}
    with: {set: {brain.senses: [satiety]}}
analyses: [standing_still]
figures: [wasted_share, still/full]
scales:
  quick:
    evaluations: {test: {lives: 100}}
    frames: 1500000
    analysis_lives: 50
  paper: {agent: paper-rnn, frames: 8000000000}
