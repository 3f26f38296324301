"""The panel of the documents that ULTRON follows."""
