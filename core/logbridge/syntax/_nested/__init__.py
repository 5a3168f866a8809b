"""Finds the curves in any nest of lists and mappings, such as a JSON document. Start at `items`.

`walk` lists every sequence of numbers, and `selection` keeps those that are curves. `siblings`
deals them to runs, `names` gives them keys and `tables` steps. `leftovers` accounts for the rest.
"""
