"""Speaker-verification experiments in the Kaldi style."""

__version__ = "0.1.0"
