<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's default shared memory is smaller than one camera frame, so best-effort frames get lost.
     This enlarges it, and keeps UDP for other hosts. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>frames_shm</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
      <maxMessageSize>4194304</maxMessageSize>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>frames_udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="hand_grasp_gen" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>frames_shm</transport_id>
        <transport_id>frames_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
  <!-- An answer is dropped if its client is not matched within this time. The default of 0.1 s loses a new client's first one. -->
  <publisher profile_name="service">
    <qos>
      <reliability>
        <max_blocking_time>
          <sec>5</sec>
        </max_blocking_time>
      </reliability>
    </qos>
    <historyMemoryPolicy>PREALLOCATED_WITH_REALLOC</historyMemoryPolicy>
  </publisher>
</profiles>
