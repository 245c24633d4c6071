"""Entities as character offsets, the thesis's stand-off form (2.1.2), with a file for each tool."""
