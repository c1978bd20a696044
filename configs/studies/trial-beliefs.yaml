description: Does a belief encoder learn the structure of two-armed tasks?
frames: 4000000
grid:
  task:
    blocks: {scenario: blocks}
    independent-blocks: {scenario: independent-blocks, frames: 1000000}
    random-walk: {scenario: random-walk, frames: 1000000}
  agent: [belief, rl2]
skip:
  - {task: independent-blocks, agent: rl2}
  - {task: random-walk, agent: rl2}
evaluations:
  test: {lives: 2000}
analyses: [posterior_readout]
figures: [r2/trained, r2/untrained]
