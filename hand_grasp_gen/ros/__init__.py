"""The ROS 2 node: a thin adapter, and the only folder that imports ROS."""
