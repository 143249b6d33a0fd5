"""Matrices in, numbers out: factorisations, eigensolvers and matrix functions."""
