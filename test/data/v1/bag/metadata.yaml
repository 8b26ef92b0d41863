rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 0
  files:
  - duration:
      nanoseconds: 0
    message_count: 3
    path: bag.mcap
    starting_time:
      nanoseconds_since_epoch: 100000000
  message_count: 3
  relative_file_paths:
  - bag.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 100000000
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 1
    topic_metadata:
      name: /camera_info
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/CameraInfo
      type_description_hash: 
        RIHS01_b3dfd68ff46c9d56c80fd3bd4ed22c7a4ddce8c8348f2f59c299e73118e7e275
  - message_count: 1
    topic_metadata:
      name: /image
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Image
      type_description_hash: 
        RIHS01_d31d41a9a4c4bc8eae9be757b0beed306564f7526c88ea6a4588fb9582527d47
  - message_count: 1
    topic_metadata:
      name: /grasps
      offered_qos_profiles: ''
      serialization_format: cdr
      type: hand_grasp_gen_msgs/msg/HandGraspArray
      type_description_hash: 
        RIHS01_1889e93a0d76ae0de7127bdb3fe5f7b76c7c98de2f5b3c73b615d14080f41cb9
  version: 8
