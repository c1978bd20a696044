kind: one-armed-bandit
