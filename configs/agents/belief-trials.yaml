description: A variational belief and a feedforward policy, for two-armed trial tasks
brain:
  retina: {}
  dense: []
  senses: [intake, previous_action]
  core: {kind: feedforward, width: 32}
  belief: {width: 64, latents: 4, decoder_width: 32, horizon_steps: 1}
training:
  discount: 0.9
  rollout_steps: 200
  batch_trajectories: 32
machine:
  worlds_per_worker: 256
