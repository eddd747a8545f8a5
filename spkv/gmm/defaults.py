"""Defaults and limits of GMMs, apart so that the command line can show them without NumPy."""

MOST_COMPONENTS = 65_536
VARIANCE_FLOOR = 1e-3  # of the global variance
BEAM = 9.2  # nats; components further below a frame's best have under 1e-4 of its posterior
EXACT_BEAM = 20  # e⁻²⁰ is lost in a float32 sum; from here on nothing is rounded to 16 bits
