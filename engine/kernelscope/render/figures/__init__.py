"""Figures for print. `charts.py` describes them, and needs no matplotlib."""
