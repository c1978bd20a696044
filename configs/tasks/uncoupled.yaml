# The uncoupled task used with mice.
kind: staggered-blocks
