"""The models of unit vectors: SAM and movMF."""
