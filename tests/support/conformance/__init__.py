"""Compares Python plugins with upstream's TinyGo guests. docs/from-tinygo.md gives the method."""
