# The header of the image that the grasps were sampled on.
std_msgs/Header header
# Best first. Those that pass through the table come last.
HandGrasp[] grasps
