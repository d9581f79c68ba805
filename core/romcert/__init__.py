"""Turn a black-box time stepper into a small, fast model that says how wrong it can be."""

import lazy_loader

__version__ = "0.2.0"
# The names in `__init__.pyi` are imported on first use, so that `import romcert` costs nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
