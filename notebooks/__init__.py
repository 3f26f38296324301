"""The notebooks that `ultron lab` copies into a home, shipped as `ultron.notebooks`."""
