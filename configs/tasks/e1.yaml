# Sampling anew at each step makes a random walk of a corridor.
kind: chain
