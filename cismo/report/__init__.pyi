from . import drawing as drawing
from . import module_figures as module_figures
from . import motif_figures as motif_figures
