"""Random numbers that depend on what is being made, never on the order of the work."""

import numpy as np
import xxhash


def generator_for(seed: int, *names: object) -> np.random.Generator:
    """A stream of its own for each seed and sequence of names, such as a recording's id."""
    name = "\n".join(map(str, names)).encode()
    return np.random.Generator(np.random.SFC64([seed, xxhash.xxh3_128_intdigest(name)]))
