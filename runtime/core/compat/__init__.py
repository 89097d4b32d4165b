"""Tables of how we relate to MXNet: its versions, our divergences, what is left out, and module paths."""
