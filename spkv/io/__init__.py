"""Files: audio, lists, archives, models and scores."""
