"""Readers of other memory tools' data. Each converts it to the rows that `import` accepts."""
