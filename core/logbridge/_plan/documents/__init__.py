"""Finds the curves in any nested lists and mappings, such as a JSON document. Start at `items.py`.

walk       lists every sequence of numbers, as a `Block`
selection  keeps those that are curves
siblings   divides them into runs
names      gives each curve its key
tables     gives each its steps, and makes rows
leftovers  turns the rest into settings, or reports it
"""
