"""Makes tables of nested lists and mappings, such as a JSON document. Start at `items.py`.

walk       lists every sequence of numbers as a `Block`; `matrices` and `rows` open deeper ones
curves     says which are curves, and `counters` which lists count them
runs       says which keys are runs
names      gives each curve its key
tables     lays each run's curves out as rows, for the engine
leftovers  turns the rest into settings, or reports it
"""
