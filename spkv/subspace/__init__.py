"""Subspace models: JFA, i-vectors, Fishervoice and PLDA."""
