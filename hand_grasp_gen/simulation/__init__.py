"""Staged scenes, and lifts of their objects in MuJoCo by a human or a robot hand."""
