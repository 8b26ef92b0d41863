<?xml version="1.0"?>
<!-- A right hand of four fingers, each with a spreading and two bending joints. x points out of the palm. -->
<robot name="small_hand">
  <link name="palm">
    <collision><origin xyz="-0.002 -0.002 0.04"/><geometry><box size="0.02 0.07 0.07"/></geometry></collision>
  </link>
  <link name="forearm">
    <collision><origin xyz="0 0 -0.04"/><geometry><cylinder radius="0.022" length="0.09"/></geometry></collision>
  </link>
  <joint name="wrist" type="fixed"><parent link="palm"/><child link="forearm"/><origin xyz="0 0 0"/></joint>

  <link name="thumb_spread_link"/>
  <joint name="thumb_spread" type="revolute">
    <parent link="palm"/><child link="thumb_spread_link"/><origin xyz="0.022 0.02 0.022" rpy="0 -1.2 3.1416"/>
    <axis xyz="1 0 0"/><limit lower="-0.9" upper="0.9" effort="1" velocity="1"/>
  </joint>
  <link name="thumb_base_link">
    <collision>
      <origin xyz="0 0 0.025"/><geometry><cylinder radius="0.009" length="0.05"/></geometry>
    </collision>
  </link>
  <joint name="thumb_base" type="revolute">
    <parent link="thumb_spread_link"/><child link="thumb_base_link"/><origin xyz="0 0 0"/>
    <axis xyz="0 1 0"/><limit lower="-0.55" upper="1.6" effort="1" velocity="1"/>
  </joint>
  <link name="thumb_end_link">
    <collision>
      <origin xyz="0 0 0.02"/><geometry><cylinder radius="0.009" length="0.04"/></geometry>
    </collision>
    <collision><origin xyz="0 0 0.04"/><geometry><sphere radius="0.01"/></geometry></collision>
  </link>
  <joint name="thumb_end" type="revolute">
    <parent link="thumb_base_link"/><child link="thumb_end_link"/><origin xyz="0 0 0.05"/>
    <axis xyz="0 1 0"/><limit lower="0" upper="1.8" effort="1" velocity="1"/>
  </joint>
  <link name="thumb_tip"/>
  <joint name="thumb_tip_joint" type="fixed">
    <parent link="thumb_end_link"/><child link="thumb_tip"/><origin xyz="0 0 0.045"/>
  </joint>

  <link name="index_spread_link"/>
  <joint name="index_spread" type="revolute">
    <parent link="palm"/><child link="index_spread_link"/><origin xyz="0 0.025 0.088" rpy="0 0 0"/>
    <axis xyz="1 0 0"/><limit lower="-0.7" upper="0.7" effort="1" velocity="1"/>
  </joint>
  <link name="index_base_link">
    <collision>
      <origin xyz="0 0 0.025"/><geometry><cylinder radius="0.009" length="0.05"/></geometry>
    </collision>
  </link>
  <joint name="index_base" type="revolute">
    <parent link="index_spread_link"/><child link="index_base_link"/><origin xyz="0 0 0"/>
    <axis xyz="0 1 0"/><limit lower="-0.4" upper="1.6" effort="1" velocity="1"/>
  </joint>
  <link name="index_end_link">
    <collision>
      <origin xyz="0 0 0.02"/><geometry><cylinder radius="0.009" length="0.04"/></geometry>
    </collision>
    <collision><origin xyz="0 0 0.04"/><geometry><sphere radius="0.01"/></geometry></collision>
  </link>
  <joint name="index_end" type="revolute">
    <parent link="index_base_link"/><child link="index_end_link"/><origin xyz="0 0 0.05"/>
    <axis xyz="0 1 0"/><limit lower="0" upper="1.8" effort="1" velocity="1"/>
  </joint>
  <link name="index_tip"/>
  <joint name="index_tip_joint" type="fixed">
    <parent link="index_end_link"/><child link="index_tip"/><origin xyz="0 0 0.045"/>
  </joint>

  <link name="middle_spread_link"/>
  <joint name="middle_spread" type="revolute">
    <parent link="palm"/><child link="middle_spread_link"/><origin xyz="0 0 0.093" rpy="0 0 0"/>
    <axis xyz="1 0 0"/><limit lower="-0.7" upper="0.7" effort="1" velocity="1"/>
  </joint>
  <link name="middle_base_link">
    <collision>
      <origin xyz="0 0 0.025"/><geometry><cylinder radius="0.009" length="0.05"/></geometry>
    </collision>
  </link>
  <joint name="middle_base" type="revolute">
    <parent link="middle_spread_link"/><child link="middle_base_link"/><origin xyz="0 0 0"/>
    <axis xyz="0 1 0"/><limit lower="-0.4" upper="1.6" effort="1" velocity="1"/>
  </joint>
  <link name="middle_end_link">
    <collision>
      <origin xyz="0 0 0.02"/><geometry><cylinder radius="0.009" length="0.04"/></geometry>
    </collision>
    <collision><origin xyz="0 0 0.04"/><geometry><sphere radius="0.01"/></geometry></collision>
  </link>
  <joint name="middle_end" type="revolute">
    <parent link="middle_base_link"/><child link="middle_end_link"/><origin xyz="0 0 0.05"/>
    <axis xyz="0 1 0"/><limit lower="0" upper="1.8" effort="1" velocity="1"/>
  </joint>
  <link name="middle_tip"/>
  <joint name="middle_tip_joint" type="fixed">
    <parent link="middle_end_link"/><child link="middle_tip"/><origin xyz="0 0 0.045"/>
  </joint>

  <link name="ring_spread_link"/>
  <joint name="ring_spread" type="revolute">
    <parent link="palm"/><child link="ring_spread_link"/><origin xyz="0 -0.025 0.088" rpy="0 0 0"/>
    <axis xyz="1 0 0"/><limit lower="-0.7" upper="0.7" effort="1" velocity="1"/>
  </joint>
  <link name="ring_base_link">
    <collision>
      <origin xyz="0 0 0.025"/><geometry><cylinder radius="0.009" length="0.05"/></geometry>
    </collision>
  </link>
  <joint name="ring_base" type="revolute">
    <parent link="ring_spread_link"/><child link="ring_base_link"/><origin xyz="0 0 0"/>
    <axis xyz="0 1 0"/><limit lower="-0.4" upper="1.6" effort="1" velocity="1"/>
  </joint>
  <link name="ring_end_link">
    <collision>
      <origin xyz="0 0 0.02"/><geometry><cylinder radius="0.009" length="0.04"/></geometry>
    </collision>
    <collision><origin xyz="0 0 0.04"/><geometry><sphere radius="0.01"/></geometry></collision>
  </link>
  <joint name="ring_end" type="revolute">
    <parent link="ring_base_link"/><child link="ring_end_link"/><origin xyz="0 0 0.05"/>
    <axis xyz="0 1 0"/><limit lower="0" upper="1.8" effort="1" velocity="1"/>
  </joint>
  <link name="ring_tip"/>
  <joint name="ring_tip_joint" type="fixed">
    <parent link="ring_end_link"/><child link="ring_tip"/><origin xyz="0 0 0.045"/>
  </joint>
</robot>
