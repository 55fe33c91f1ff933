"""The experiments of the VQ paper and the GMM paper. Tools that serve any system belong in `bagvox.research`."""
