# The defaults. `/**` applies them in any namespace.
/**:
  ros__parameters:
    # A model folder. Empty means the shipped model.
    model: ""
    # auto, cpu, gpu or cuda:N.
    device: "auto"
    # Configure and activate at start-up, without a lifecycle manager.
    autostart: true
    # `image` carries CompressedImage.
    compressed: false
    # `image` is rectified, though its topic's name does not say so.
    rectified: false
    # Metres per unit of depth. 0 takes integers as millimetres and floats as metres.
    depth_scale: 0.0
    # Grasps in a result.
    count: 16
    # Seed of the results on `grasps`.
    seed: 0
    # One result for each frame until the target is replaced or cleared.
    continuous: false
    # Grasps that score less are dropped.
    min_score: 0.0
    # The hand for clicked points: right or left.
    click_side: "right"
    # With depth, fit the hands to the object. Picks need it.
    fit: true
    # Of the human hand, from the wrist to the tip of the middle finger.
    hand_length_m: 0.175
    # The URDF of a robot hand. Empty means no picks.
    robot_urdf: ""
    # Its retargeting file.
    robot_retargeting: ""
    # The joints that picks name, in order. Empty means all.
    robot_joint_order: ""
    # The file that `calibrate` wrote for it. Empty means the shipped score.
    robot_score: ""
    # The way that the hand travels, as x y z. Empty means any.
    approach_direction: ""
    # How far it may depart from that.
    approach_cone_deg: 30.0
    # The frame of approach_direction. Empty means the image's.
    approach_frame: ""
    # A box for the hand's base: low x y z, high x y z. Empty means none.
    workspace_m: ""
    # The frame of workspace_m. Empty means the image's.
    workspace_frame: ""
    # The frame of picks and wrist_pose. Empty means the image's.
    output_frame: ""
    # Older frames are refused. 0 takes any.
    max_frame_age_s: 2.0
    # How long a target waits for its frame.
    target_timeout_s: 2.0
    # Largest gap between a stamped target's stamp and its image's.
    target_tolerance_s: 0.05
    # Largest gap between depth's and colour's stamps.
    depth_tolerance_s: 0.05
    # How long a frame waits for its depth to arrive.
    depth_wait_s: 1.0
