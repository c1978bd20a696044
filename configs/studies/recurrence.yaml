description: Does hard recognition recruit recurrence?
grid:
  niche:
    apples: {scenario: apples, frames: 5000000}
    gabors: {scenario: gabors, frames: 15000000}
    mnist: {scenario: mnist, frames: 25000000}
    cifar10: {scenario: cifar10, frames: 25000000}
  brain.core.kind: [feedforward, gru]
figures: [nourishment_share]
scales:
  quick:
    evaluations: {test: {lives: 100}}
    grid:
      niche:
        apples: {frames: 1500000}
        gabors: {frames: 1500000}
        mnist: {frames: 1500000}
        cifar10: {frames: 1500000}
  paper:
    agent: paper-rnn
    grid:
      niche:
        apples: {frames: 8000000000}
        gabors: {frames: 8000000000}
        mnist: {frames: 8000000000}
        cifar10: {frames: 8000000000}
