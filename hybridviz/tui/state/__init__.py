"""The debugger's state: its cursor, breakpoints and indexes of the run. Nothing here is a widget."""
