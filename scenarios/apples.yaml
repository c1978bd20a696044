description: Red apples nourish and blue ones poison
stimuli:
  source: apples
satiety:
  start: 100
  ceiling: 100
  drain_per_tic: 0.5
nourishment:
  looks: [red]
  values: [10, 20, 30, 40, 50]
  initial: 30
  refill_tics: 60
poison:
  looks: [blue]
  values: [-5, -10, -15, -20, -25]
  initial: 10
  refill_tics: 60
arena:
  wall_distance: 8000
  item_range: 1000
  start_range: 100
time_limit_tics: 20000
