from .modes import ModeSet as ModeSet
from .modes import identify_modes as identify_modes
from .observation import Observation as Observation
from .observation import observe as observe
