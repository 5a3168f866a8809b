"""What the trackers' sinks and readers share to store media and files, and to restore them."""
