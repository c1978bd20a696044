"""Trial-based tasks, classical learners, planners and model fitting."""
