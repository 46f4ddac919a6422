from .network import LMNetwork as LMNetwork
from .svdd import SVDD as SVDD
