"""`run`: a training as a child process, with the processes that relay and import its output."""
