# The stamp of the image, and the frame of the picks: the parameter output_frame, or else the image's.
std_msgs/Header header
# Only sound picks, best first.
Pick[] picks
# For each, the row of the human grasp that it follows in the HandGraspArray of that target. -1 if it is not there.
int32[] grasp_rows
# The flaw of each pick that was left out.
string[] left_out
# What was left out on the way, and why. If there are no picks, the last note gives the cause.
string[] notes
