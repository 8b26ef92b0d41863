"""Pictures of objects, rendered from 3D grasps and meshes."""
