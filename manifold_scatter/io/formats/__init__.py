"""Readers of mesh and point-cloud formats: each turns a path into ``Contents``."""
