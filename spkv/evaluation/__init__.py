"""Error rates, their uncertainty, calibration and fusion."""
