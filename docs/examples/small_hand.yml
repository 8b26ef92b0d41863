retargeting:
  type: position
  target_link_names: [thumb_tip, index_tip, middle_tip, ring_tip, index_base_link, middle_base_link]
  target_link_human_indices: [4, 8, 12, 16, 5, 9]
