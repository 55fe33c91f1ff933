"""Decisions on new audio, with a model that the recipe exported."""
