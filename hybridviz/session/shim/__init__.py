"""What runs inside the script's process. There, these files are top-level modules, and never a package."""
