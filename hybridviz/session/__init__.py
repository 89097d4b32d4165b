"""Making logs: from a script in a child process, from a model file, or in this process."""
