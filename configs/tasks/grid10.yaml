kind: grid
size: 10
steps: 2000
