"""Runs in the plural: records, recipes, grids, tables, plots and comparisons."""
