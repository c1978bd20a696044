# Each arm switches between 0.2 and 0.8 in its own time.
kind: independent-blocks
steps: 400
levels: [0.2, 0.8]
lengths: [{shortest: 20, longest: 60}]
