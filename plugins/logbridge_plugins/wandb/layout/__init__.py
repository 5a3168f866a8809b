"""What a run is in W&B: its names, rows, cells and manifest, in a file or on a server."""
