"""Validated data that builds an operator."""
