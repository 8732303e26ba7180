# IoU attack paper: the VOT benchmarks. Its third tracker, LTMU, is not built in.
# DATA holds the datasets, and WEIGHTS the authors' checkpoints (`trackstress list` says where).
store: ../results/iou
trackers:
  - {name: siamrpnpp-resnet50, weights: "${WEIGHTS}/siamrpnpp-resnet50.pth"}
  - {name: dimp50, weights: "${WEIGHTS}/dimp50.pth"}
datasets:
  - {name: vot2016, root: "${DATA}/VOT2016"}
  - {name: vot2018, root: "${DATA}/VOT2018"}
  - {name: vot2019, root: "${DATA}/VOT2019"}
attacks:
  - clean
  - iou
  - {name: noise, like: iou}
