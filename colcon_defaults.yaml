# colcon stops at the root's package.xml and would miss the messages below it.
build:
  base-paths: [., hand_grasp_gen_msgs]
test:
  base-paths: [., hand_grasp_gen_msgs]
