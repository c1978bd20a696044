# Committing to one sample walks away from the end that is one step off.
kind: chain
beside_end: true
