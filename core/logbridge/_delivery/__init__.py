"""From runs to destinations: marks, the choice of what to write, and verification."""
