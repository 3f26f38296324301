"""The vector index: derived from brain.db, and rebuilt from it whenever in doubt."""
