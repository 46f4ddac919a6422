from .cut import Cut as Cut
from .hits import Hit as Hit
from .hits import cut_hits as cut_hits
from .hits import find_hits as find_hits
from .windows import cut_windows as cut_windows
