"""`logbridge.toml`: options by path. docs/reference/commands.md describes the file."""
