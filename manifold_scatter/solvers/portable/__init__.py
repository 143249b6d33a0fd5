"""Solvers written in torch alone, so that the same code runs on a GPU and on the CPU."""
