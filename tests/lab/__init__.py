"""A simulated lab, whose folder changes as real trainings change it."""
