kind: reward-field
discount: 0.98
