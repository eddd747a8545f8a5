"""Channel compensation of features: feature mapping and GFT."""
