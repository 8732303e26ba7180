# IoU attack paper: without temporal IoU, and without the carried perturbation.
# DATA holds the datasets, and WEIGHTS the authors' checkpoints (`trackstress list` says where).
store: ../results/iou
trackers:
  - {name: siamrpnpp-resnet50, weights: "${WEIGHTS}/siamrpnpp-resnet50.pth"}
  - {name: dimp50, weights: "${WEIGHTS}/dimp50.pth"}
datasets:
  - {name: vot2016, root: "${DATA}/VOT2016"}
  - {name: vot2018, root: "${DATA}/VOT2018"}
attacks:
  - clean
  - iou
  - {name: iou, label: no-temporal-iou, temporal_weight: 0}
  - {name: iou, label: no-carry, carry_weight: 0}
