"""Console text, from characters to rows. `pipeline.py` names the stages in order."""
