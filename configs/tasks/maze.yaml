kind: maze
steps: 20000
