"""Run folders, checkpoints, the rollout loop and recordings."""
