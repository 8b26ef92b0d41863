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
