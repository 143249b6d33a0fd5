from .nodes import clustering as clustering
from .nodes import degree as degree
from .nodes import eccentricity as eccentricity
from .nodes import one_hot as one_hot
from .nodes import triangles as triangles
