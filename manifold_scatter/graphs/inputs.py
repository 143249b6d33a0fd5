"""The graph and its reader, which live beside the other domains and readers."""

from ..domains.graph import Graph
from ..io.graphs import load_graph

__all__ = ["Graph", "load_graph"]
