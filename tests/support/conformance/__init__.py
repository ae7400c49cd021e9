"""Compares Python plugins with upstream's TinyGo guests. docs/conformance.md gives the method."""
