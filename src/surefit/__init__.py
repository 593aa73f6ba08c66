"""Models that tune themselves and say how sure you can be."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, so that the command starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
