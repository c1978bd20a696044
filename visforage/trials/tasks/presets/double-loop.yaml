kind: double-loop
