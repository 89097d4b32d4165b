"""Finding the model to export, and checking what was written against our own results."""
