"""`logbridge.toml`: options by path. docs/logbridge-toml.md describes the file."""
