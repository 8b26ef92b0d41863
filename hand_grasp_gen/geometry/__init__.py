"""Skeletons, regions, cameras and pose descriptors."""
