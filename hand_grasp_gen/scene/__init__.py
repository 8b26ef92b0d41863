"""An observation, and the support, objects and distance fields of a frame or a mesh."""
