kind: crp-bandit
steps: 120
discount: 0.96
