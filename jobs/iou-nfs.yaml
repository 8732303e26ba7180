# IoU attack paper: NfS30.
# DATA holds the datasets, and WEIGHTS the authors' checkpoints (`trackstress list` says where).
store: ../results/iou
trackers:
  - {name: siamrpnpp-resnet50, weights: "${WEIGHTS}/siamrpnpp-resnet50.pth"}
  - {name: dimp50, weights: "${WEIGHTS}/dimp50.pth"}
datasets:
  - {name: nfs30, root: "${DATA}/NfS"}
attacks:
  - clean
  - iou
  - {name: noise, like: iou}
