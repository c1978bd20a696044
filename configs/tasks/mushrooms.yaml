kind: mushrooms
discount: 0.97
