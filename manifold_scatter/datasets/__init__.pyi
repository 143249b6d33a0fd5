from .download import DataNotFoundError as DataNotFoundError
from .download import find_data as find_data
from .mnist import load_mnist as load_mnist
from .mnist import load_small_digits as load_small_digits
from .projection import project_images as project_images
from .sample import demo_shape as demo_shape
from .shapes import icosphere as icosphere
from .shapes import subdivide as subdivide
