"""One module per stage, named after it; each defines `command`."""
