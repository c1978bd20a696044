kind: grid
size: 5
