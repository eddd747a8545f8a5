"""Running a recipe's steps, on this machine or through a scheduler."""
