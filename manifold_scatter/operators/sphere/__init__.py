"""Spherical harmonic transforms on the HEALPix grid, and the Laplacian that they diagonalise."""
