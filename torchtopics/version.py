"""The package's version, which a checkout knows without being installed."""

__version__ = "0.4.0"
