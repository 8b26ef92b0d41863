# Where to grasp, in pixels of the image: x right, y down.
# The header of that image. A stamp of 0 means the newest image, and an empty frame means any camera.
std_msgs/Header header

# With a radius: the centre of the circle that the hand fills.
# With radius 0: a point on the object. The radius then comes from depth, from the box, or from the image's size.
float64 x
float64 y
float64 radius

# From the centre toward the forearm, in radians: 0 is to the right, pi/2 is down.
# With radius 0, an angle of 0 counts as not given, so every direction is tried. For the right, give 2 pi.
float64 arm_angle
# Ignore arm_angle, try several directions, and keep the best grasps.
bool any_direction

# "right" (also if empty) or "left".
string side "right"

# With radius 0: the size of a detector's box around (x, y). 0 if there is none.
float64 box_width
float64 box_height

# Drop the current target. All other fields are then ignored.
bool clear
