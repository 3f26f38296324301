"""Runs past conversations through the delivery code, and tracks the errors of lessons."""
