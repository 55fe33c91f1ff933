"""The files under data/ and exp/."""
