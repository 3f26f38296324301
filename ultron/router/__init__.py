"""Send a prompt down a zone's chain of model providers, and account for every attempt."""
