"""Graph networks: sparse products with gradients, layers, and the models built from them."""
