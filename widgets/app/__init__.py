"""The workbench as one page with no code cells: `ultron app`."""
