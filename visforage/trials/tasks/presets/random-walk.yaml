kind: random-walk
