"""The operator interface and its implementations."""
