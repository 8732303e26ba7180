# Both papers' attacks on a bundled tracker and generated video. Needs no download.
name: quickstart
store: ../results/quickstart
trackers:
  - siamfcpp-tiny
datasets:
  - {name: synthetic, count: 12}
train:
  - label: mine
    tracker: siamfcpp-tiny
    datasets: [{name: synthetic, count: 1000, seed: 1}]
    iterations: 256
    batch_size: 16
    optimizer: momentum
attacks:
  - clean
  - iou
  - {name: noise, like: iou}
  - {name: universal, perturbation: mine}
