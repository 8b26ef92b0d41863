<?xml version="1.0"?>
<package format="3">
  <name>hand_grasp_gen</name>
  <version>0.1.0</version>
  <description>Human grasps as 21 keypoints, sampled from a camera image by a diffusion model.</description>
  <maintainer email="maintainers@example.invalid">hand_grasp_gen maintainers</maintainer>
  <license>Apache-2.0</license>
  <!-- The shipped weights. -->
  <license>CC-BY-NC-4.0</license>

  <!-- torch and the other Python packages come from pip: setup.py lists them. -->
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>hand_grasp_gen_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>python3-venv</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tf2_ros_py</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <test_depend>cv_bridge</test_depend>
  <test_depend>launch_pytest</test_depend>
  <test_depend>python3-pytest</test_depend>
  <test_depend>rosgraph_msgs</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
