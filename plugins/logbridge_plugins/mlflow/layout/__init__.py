"""What a run is in MLflow: its keys, tags, manifest and artifacts, in any store."""
