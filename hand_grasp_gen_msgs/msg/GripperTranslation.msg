# A straight move of the hand, with the fields of moveit_msgs/GripperTranslation.
# A unit vector.
geometry_msgs/Vector3Stamped direction
# Metres.
float32 desired_distance
float32 min_distance
