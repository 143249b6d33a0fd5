from .bank import Bank as Bank
from .readouts import Moments as Moments
from .readouts import NormalizedMoments as NormalizedMoments
from .readouts import PerVertex as PerVertex
from .readouts import Readout as Readout
from .readouts import Windowed as Windowed
from .scattering import Scattering as Scattering
from .wavelets import Wavelets as Wavelets
