"""Planners that act on a posterior over how the task works."""
