"""Readers and writers of the files that the recipe shares with Kaldi and with its users."""
