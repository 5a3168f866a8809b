"""What `review` stands on: logs beside their curves, and fixes that become rules.

`review.py` keeps the fixes, and `rereading.py` reads what they change into a `View`. A file's text
is loaded by `lines.py` and marked by `log_text.py`; `pointing.py` makes rules of what a user says.
"""
