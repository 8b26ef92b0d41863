cmake_minimum_required(VERSION 3.21)
project(hand_grasp_gen_msgs)

find_package(ament_cmake REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)
find_package(trajectory_msgs REQUIRED)

# ROS from PyPI wheels exports include folders of the machine that built them. A real install has none of these.
get_directory_property(python_targets IMPORTED_TARGETS)
list(FILTER python_targets INCLUDE REGEX "__rosidl_generator_py$")
foreach(python_target IN LISTS python_targets)
  get_property(folders TARGET ${python_target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
  set(usable_folders "")
  foreach(folder IN LISTS folders)
    if(EXISTS "${folder}" OR NOT folder MATCHES "^/opt/python/")
      list(APPEND usable_folders "${folder}")
    endif()
  endforeach()
  set_property(TARGET ${python_target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "${usable_folders}")
endforeach()

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/GraspNotes.msg
  msg/GripperTranslation.msg
  msg/HandGrasp.msg
  msg/HandGraspArray.msg
  msg/Pick.msg
  msg/PickArray.msg
  msg/TargetRegion.msg
  srv/GenerateGrasps.srv
  DEPENDENCIES geometry_msgs sensor_msgs std_msgs trajectory_msgs
)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
