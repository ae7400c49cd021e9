"""Turns a plugin into a component, and the component into a core module. Not public."""
