kind: cliff
episodes: 500
discount: 1
