format: 1
seed: 1
frames: 2000000
minutes: null
stimuli_digest: 9995e67397f7166dcc64874982606e25f2661ed414769a46a417c14ae691533f
scenario:
  description: Red apples nourish and blue ones poison
  stimuli:
    source: apples
    path: null
    exemplars: null
    held_out: null
    jitter:
      hue: 0.0
      contrast: 0.0
      noise: 0.0
      orientation: 0.0
    seed: 0
  satiety:
    start: 100.0
    ceiling: 100.0
    drain_per_tic: 0.5
  nourishment:
    looks:
    - red
    values:
    - 10.0
    - 20.0
    - 30.0
    - 40.0
    - 50.0
    classes: null
    initial: 30
    refill_tics: 60
    most: 5000
  poison:
    looks:
    - blue
    values:
    - -5.0
    - -10.0
    - -15.0
    - -20.0
    - -25.0
    classes: null
    initial: 10
    refill_tics: 60
    most: 5000
  arena:
    wall_distance: 8000
    item_range: 1000.0
    start_range: 100.0
  time_limit_tics: 20000
  step_tics: 4
  view_bob: false
agent:
  description: A bottleneck retina and a GRU that sense satiety, sized for a CPU
  brain:
    image_size:
    - 80
    - 60
    grey: false
    retina:
      bipolar:
        channels: 16
        kernel: 4
        stride: 4
        padding: 0
        pool: 1
        pooling: average
      ganglion:
        channels: 32
        kernel: 3
        stride: 2
        padding: 0
        pool: 1
        pooling: average
      lgn:
        channels: 8
        kernel: 1
        stride: 1
        padding: 0
        pool: 1
        pooling: average
      v1:
        channels: 32
        kernel: 3
        stride: 1
        padding: 0
        pool: 1
        pooling: average
    activation: elu
    adaptation: true
    dense:
    - 128
    senses:
    - satiety
    core:
      kind: gru
      width: 128
      frames: 4
      projection: false
      bypass: true
    action_heads: joint
  training:
    discount: 0.99
    gae_lambda: 0.6
    optimiser: muon
    learning_rate: 0.0015
    weight_decay: 0.1
    cooldown: 0.3
    entropy: 0.02
    value_weight: 6.0
    clip: 0.2
    gradient_clip: 6.0
    rollout_steps: 32
    batch_trajectories: 16
    epochs: 1
  auxiliary:
    next_intake:
      weight: 0.0
      horizon_steps: 5
  machine:
    device: null
    workers: null
    worlds_per_worker: 16
    learner_threads: null
    bfloat16: null
    reproducible: false
