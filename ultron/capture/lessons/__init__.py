"""Mines lessons from the history. Each source is one module or package; `mining.py` runs them."""
