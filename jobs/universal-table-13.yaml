# Universal attack paper, Table XIII: transfer to other architectures.
# DATA holds the datasets, and WEIGHTS the authors' checkpoints (`trackstress list` says where).
store: ../results/universal
trackers:
  - {name: siamfcpp-googlenet, weights: "${WEIGHTS}/siamfcpp-googlenet.pkl"}
  - {name: siamrpnpp-resnet50-otb, weights: "${WEIGHTS}/siamrpnpp-resnet50-otb.pth"}
  - {name: siamrpn-alexnet-otb, weights: "${WEIGHTS}/siamrpn-alexnet-otb.pth"}
  - {name: ocean, weights: "${WEIGHTS}/ocean.pth"}
datasets:
  - {name: otb, root: "${DATA}/OTB100"}
train:
  - label: paper
    tracker: siamfcpp-googlenet
    shard_size: 32
    datasets:
      - {name: coco, root: "${DATA}/COCO"}
      - {name: vid, root: "${DATA}/ILSVRC2015"}
      - {name: got10k, root: "${DATA}/GOT-10k"}
      - {name: lasot, root: "${DATA}/LaSOT"}
attacks:
  - clean
  - {name: universal, label: universal, perturbation: paper}
