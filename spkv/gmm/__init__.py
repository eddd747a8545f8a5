"""Diagonal Gaussian mixtures: the frame kernel, EM and MAP adaptation."""
