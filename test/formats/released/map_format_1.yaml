# An ftm_localization map. It is whole if it ends with the line ...
format: 1
frame_id: utm
map_id: "12e45678"
revision: 41
stamp_s: 1750000001.5
warnings:
- "Only two anchors: add a third, off their line."
access_points:
- {bssid: "10:20:30:40:50:11", x: 691234.567891, y: 5334567.123456, z: 2.4, status: anchor, name: "Büro: \"north\", 1e3", survey: [691234.567891, 5334567.123456, 2.4]}
- {bssid: "0a:00:00:00:00:02", x: 691244.567891, y: 5334567.123456, z: 3.0, status: suspect, name: "no", covariance: [0.25, -1.0e-05, 0.5], offset_m: -0.125, survey: [691254.567891, 5334567.123456], last_heard_s: 1750000000.25}
- {bssid: "0a:00:00:00:00:03", x: 1.0, y: 2.0, z: null, status: ambiguous, alternative: [1.0, -2.0]}
- {bssid: "0a:00:00:00:00:04", x: null, y: null, z: null, status: moved, previous: [3.0, 4.0]}
- {bssid: "0a:00:00:00:00:05", x: 0.0, y: 0.0, z: 0.0, status: located, vanished: true}
- {bssid: "0a:00:00:00:00:06", x: null, y: null, z: null, status: pending, mobile: true}
devices:
- {id: "007", calibration: [-1.5, 0.97, -0.002], interval_m: [1.0, 45.0], offset_sigma_m: 0.1, noise_scale: 1.25, height_m: 0.3, trusted: false}
- {id: "phone", calibration: [0.0, 1.0], interval_m: [0.0, 60.0], offset_sigma_m: 0.0, noise_scale: 1.0, height_m: null, trusted: true}
error_model:
  distance_m: [0.0, 20.0]
  sigma_m: [0.4, 0.6]
  delay_m: [0.0, 3.0]
  shares:
  - [0.9, 0.1]
  - [0.5, 0.5]
  deviation_power: 0.5
  typical_deviation_m: 0.3
multipath: {cell_size_m: 1.5, origin_x: 460820, origin_y: 3556378, bssid: AgAAAAAKAAAFAAAAAAoAAA==, count: AgAAAAEAAAA=, cell_x: AwAEAAAA, cell_y: AAAAAAIA, excess_cm: lgDn/yAD, spread: CgU8, support: /zOZ}
...
