# IoU attack paper: OTB2015.
# DATA holds the datasets, and WEIGHTS the authors' checkpoints (`trackstress list` says where).
store: ../results/iou
trackers:
  - {name: siamrpnpp-resnet50-otb, weights: "${WEIGHTS}/siamrpnpp-resnet50-otb.pth"}
  - {name: dimp50, weights: "${WEIGHTS}/dimp50.pth"}
datasets:
  - {name: otb, root: "${DATA}/OTB100"}
attacks:
  - clean
  - iou
  - {name: noise, like: iou}
