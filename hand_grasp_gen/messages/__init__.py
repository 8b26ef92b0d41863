"""ROS messages, without rclpy."""
