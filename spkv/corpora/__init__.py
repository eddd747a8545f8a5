"""Importers that turn a corpus's own layout into data directories."""
