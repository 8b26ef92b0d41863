"""GraspGenerator, the sampler and its back ends."""
