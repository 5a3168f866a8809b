"""The ways to reach an MLflow store. `store.py` has what they all offer."""
