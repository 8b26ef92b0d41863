# Goes out just before each HandGraspArray on `grasps`, with the same header.
std_msgs/Header header
# What was left out on the way to that result, and why. Empty if nothing was.
string[] notes
# For each of its grasps: depth measured its place and shows no flaw. Only such a grasp should move a robot.
bool[] is_sound
# For each, its flaw: empty if it is sound, and else a word such as no_object, collides, out_of_reach or not_fitted.
string[] flaws
