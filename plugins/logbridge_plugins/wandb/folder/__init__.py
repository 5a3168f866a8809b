"""W&B's local folder: the sink's store when offline, and the receipts of uploads."""
