"""The one graph IR, and the registry of the ops that its nodes hold."""
