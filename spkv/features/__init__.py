"""The front end: samples in, feature frames out."""
