description: Does a belief help an agent to infer which apples nourish?
frames: 8000000
grid:
  scenario: [apples-hidden, apples-reversal]
  agent: [belief, rl2, memoryless]
skip:
  - {scenario: apples-reversal, agent: memoryless}
analyses: [rule_decoding, recovery]
figures: [early_share, accuracy/0, accuracy/2, nourishment_share/1, nourishment_share/3]
