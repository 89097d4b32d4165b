"""What the debugger knows and where it stands. Nothing here is a widget."""
