"""The page of `logbridge review`. It has no rules of its own, and calls `logbridge.review`.

`server.py` guards and routes requests, `session.py` does what they ask, and `static/` is the page.
"""
