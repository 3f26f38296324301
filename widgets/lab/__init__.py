"""The workbench in JupyterLab: `ultron lab`."""
