"""Everything that is not MXNet's API: the IR, the ops, the solver, the tracer and the log."""
