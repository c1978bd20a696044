description: Does a satiety signal reduce waste?
scenario: apples-graded
frames: 15000000
set: {training.discount: 0.999}  # at 0.99 and 0.997, waiting until hungry does not pay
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
    set: {training.discount: 0.99}  # 0.999 is too slow to learn from in this budget
  paper: {agent: paper-rnn, frames: 8000000000}
