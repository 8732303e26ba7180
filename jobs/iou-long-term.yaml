# IoU attack paper: VOT2018-LT.
# DATA holds the datasets, and WEIGHTS the authors' checkpoints (`trackstress list` says where).
store: ../results/iou
trackers:
  - {name: siamrpnpp-resnet50-lt, weights: "${WEIGHTS}/siamrpnpp-resnet50-lt.pth"}
  - {name: dimp50, weights: "${WEIGHTS}/dimp50.pth"}
datasets:
  - {name: vot2018-lt, root: "${DATA}/VOT2018-LT"}
attacks:
  - clean
  - iou
  - {name: noise, like: iou}
