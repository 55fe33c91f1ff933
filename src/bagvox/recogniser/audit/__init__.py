"""Checking folders of speakers for wrong labels."""
