# One hand. Each finger's four joints run from its base to its tip.
uint8 JOINT_COUNT = 21
uint8 WRIST = 0
uint8 THUMB_BASE = 1
uint8 THUMB_TIP = 4
uint8 INDEX_BASE = 5
uint8 INDEX_TIP = 8
uint8 MIDDLE_BASE = 9
uint8 MIDDLE_TIP = 12
uint8 RING_BASE = 13
uint8 RING_TIP = 16
uint8 LITTLE_BASE = 17
uint8 LITTLE_TIP = 20

# Pixels: x0, y0, x1, y1, ...
float32[42] keypoints
# Each joint's depth less the wrist's, in radii of the region. All 0 from a model without 3D labels.
float32[21] relative_depths
# The region that this hand was sampled for, with its side.
TargetRegion region
# From 0 to 1.
float32 score

# Where the distance of the metric fields came from. With DISTANCE_NONE they are not valid.
uint8 DISTANCE_NONE = 0
uint8 DISTANCE_HAND_SIZE = 1
uint8 DISTANCE_DEPTH = 2
uint8 distance_source

# Metres in the image's optical frame: x0, y0, z0, x1, ...
float32[63] joints
# x out of the palm, z toward the middle knuckle, y toward a right hand's thumb or a left hand's little finger.
geometry_msgs/Pose wrist_pose
# A joint lies more than 1 cm under the table. Only depth can tell.
bool through_table
