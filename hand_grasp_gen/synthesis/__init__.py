"""Our own grasps: a kinematic hand, fitted to procedural objects and to any mesh."""
