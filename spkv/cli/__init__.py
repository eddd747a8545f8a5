"""The command line. Stages parse, load, call and save; they hold no mathematics."""
