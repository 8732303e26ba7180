# The IoU attack and its control on OTB2015. Set OTB to the folder that holds the sequences.
name: iou-on-otb
store: ../results/iou-on-otb
trackers:
  - nanotrack-v3
datasets:
  - {name: otb, root: "${OTB}"}
attacks:
  - clean
  - iou
  - {name: noise, like: iou}
seeds: [0]
