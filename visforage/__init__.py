"""Agents that forage to stay alive in a 3-D world, seen through a model retina."""
