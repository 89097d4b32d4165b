"""The script's side of live debugging: pausing, breakpoints and the prompt. Only the debugger loads it."""
