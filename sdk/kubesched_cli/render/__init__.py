"""Turns results into text: JSON for programs, and tables for people."""
