"""Runs in the plural: grids and their price, reports, and the pairing of their files."""
