description: Does a belief help an agent to infer which apples nourish?
grid:
  niche:
    apples-hidden: {scenario: apples-hidden, frames: 2500000}
    apples-reversal: {scenario: apples-reversal, frames: 1000000, after: apples-hidden}
  agent: [belief, rl2, memoryless]
skip:
  - {niche: apples-reversal, agent: memoryless}
analyses: [rule_decoding, recovery]
figures: [early_share, accuracy/0, accuracy/2, nourishment_share/1, nourishment_share/3]
