# Coupled arms that swap 0.8 and 0.2.
kind: coupled-blocks
steps: 400
pairs: [[0.8, 0.2]]
lengths: [{shortest: 20, longest: 60}]
