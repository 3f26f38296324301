"""Finding the memories that a prompt needs, and staying silent when it needs none."""
