"""Settings as programs print them before they train. Text is parsed, and never evaluated."""
