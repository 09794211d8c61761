"""Ranges in text: a parser for each format, and how their rows become scans."""
