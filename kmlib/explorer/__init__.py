"""The interactive explorer for JupyterLab."""
