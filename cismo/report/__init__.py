"""The page of a report, and the figures in it. These load on first use, since matplotlib takes half a second."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
