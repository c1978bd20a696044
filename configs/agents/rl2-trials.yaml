extends: belief-trials
description: A control for belief-trials whose encoder learns from reward alone (RL²)
brain:
  belief: {outcome_weight: 0, transition_weight: 0, kl_weight: 0, policy_gradients: true}
