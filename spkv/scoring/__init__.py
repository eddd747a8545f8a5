"""Systems that enrol and score, and the normalisation of their scores."""
