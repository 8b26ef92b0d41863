"""Bulk jobs: grasps for folders, videos and bags."""
