"""Shape and dtype inference in both directions, with a trail that says why."""
