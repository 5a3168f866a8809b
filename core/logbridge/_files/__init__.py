"""From the paths that the user named to named jobs, each the logs of one run."""
