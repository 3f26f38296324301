"""The background process that holds the models and answers hooks."""
