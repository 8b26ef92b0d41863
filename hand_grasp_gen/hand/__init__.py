"""The kinematic human hand."""
