"""`GraspGenerator` and its stages."""
