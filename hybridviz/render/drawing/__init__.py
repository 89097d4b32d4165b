"""From an outline to DOT: what is emphasised, what is opened, and how it looks."""
