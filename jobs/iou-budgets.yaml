# IoU attack paper: failures against budget. RMS 36.9 is 10,000 in the authors' norm; the grid is ours.
# DATA holds the datasets, and WEIGHTS the authors' checkpoints (`trackstress list` says where).
store: ../results/iou
trackers:
  - {name: siamrpnpp-resnet50, weights: "${WEIGHTS}/siamrpnpp-resnet50.pth"}
  - {name: dimp50, weights: "${WEIGHTS}/dimp50.pth"}
datasets:
  - {name: vot2018, root: "${DATA}/VOT2018"}
attacks:
  - clean
  - {name: iou, sweep: {rms: [7.4, 14.8, 22.1, 29.5, 36.9]}}
