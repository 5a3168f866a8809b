"""Finds the curves in any nest of lists and mappings, such as a JSON document.

`walk` lists every sequence of numbers, `selection` keeps those that are curves, `siblings` deals
them to runs, and `items` gives each its counter and hands it to the host.
"""
