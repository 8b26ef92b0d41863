# One pick by a robot hand. It has the fields of moveit_msgs/Grasp, under their names and in their order.
# The image's stamp and the pick's rank.
string id
# One point: the open hand.
trajectory_msgs/JointTrajectory pre_grasp_posture
# Two points: the fingers on the object, and then squeezing. The second lies inside the object, which stops them.
trajectory_msgs/JointTrajectory grasp_posture
# Of the root link of the hand's URDF.
geometry_msgs/PoseStamped grasp_pose
# The chance that it lifts the object, from 0 to 1.
float64 grasp_quality
# The way in, which ends at grasp_pose.
GripperTranslation pre_grasp_approach
# Straight up from what the object stands on. It is not checked for obstacles.
GripperTranslation post_grasp_retreat
# Back along the approach, in the frame of the root link, so that it holds wherever the object is put down.
GripperTranslation post_place_retreat
# Always 0, which means no limit.
float32 max_contact_force
# Always empty.
string[] allowed_touch_objects
