"""Timed picks in the simulator, for policies to learn from."""
