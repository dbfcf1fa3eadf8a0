"""What corrupt nodes do. Importing this package registers the built-in behaviours."""

from simulator.privacy.behaviours import craft, isolate, promote

__all__ = ["craft", "isolate", "promote"]
