"""Simulated channels and synthetic voices."""
