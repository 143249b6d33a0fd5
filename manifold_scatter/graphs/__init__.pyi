from .inputs import Graph as Graph
from .inputs import load_graph as load_graph
