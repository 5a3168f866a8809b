"""The readers and sinks that ship with logbridge. They load like any other plugin."""
