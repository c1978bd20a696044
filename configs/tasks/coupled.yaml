# The coupled task used with mice: a sum of 0.45, split 1:1, 3:1, 6:1 or 8:1.
kind: coupled-blocks
pairs: [[0.225, 0.225], [0.3375, 0.1125], [0.385714285714, 0.064285714286], [0.4, 0.05]]
lengths: [{shape: exponential, shortest: 40, mean: 20, longest: 80}]
