"""Other tools' files: Kaldi's tables and GMMs, and NumPy's arrays."""
