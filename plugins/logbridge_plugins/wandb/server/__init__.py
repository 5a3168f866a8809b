"""A W&B server: the login, the requests, and the sink's store there."""
