"""The papers' experiments and our controls. Each yields a section of the report."""
