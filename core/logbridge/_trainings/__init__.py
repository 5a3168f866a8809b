"""From a job to its runs, in this process or on workers."""
