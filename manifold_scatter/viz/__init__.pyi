from .gallery import Gallery as Gallery
from .opengl import NoOpenGLError as NoOpenGLError
from .opengl import has_opengl as has_opengl
from .plots import plot_eigenfunctions as plot_eigenfunctions
from .plots import plot_paths as plot_paths
from .plots import plot_signal as plot_signal
from .plots import plot_wavelets as plot_wavelets
from .response import plot_response as plot_response
