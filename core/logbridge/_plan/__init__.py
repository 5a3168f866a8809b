"""The engine: from a log's records to a plan, for every syntax. Start at `engine.py`.

records     the streams of a table or of console text, and their `counters`
candidates  the plans that are plausible; `run_keys` finds the fields that may tell runs apart
timeline    what a plan makes of the loop's own rows
votes       what speaks for and against that; `evidence` has every weight
choice      the best plan, the alternatives, and the doubts between them
placing     the steps of all other rows; `curves` says which printed lines give points
resets      what it means where steps go back
documents/  comes first for nested JSON and arrays: which lists are curves, and which keys runs

The loop is the stream that sets the pace of training. Its rows cut the log into gaps: gap 0 is
before the first, gap 1 after it, and so on.
"""
