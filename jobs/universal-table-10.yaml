# Universal attack paper, Table X: training on the tracker's own boxes.
# DATA holds the datasets, and WEIGHTS the authors' checkpoints (`trackstress list` says where).
store: ../results/universal
trackers:
  - {name: siamfcpp-googlenet, weights: "${WEIGHTS}/siamfcpp-googlenet.pkl"}
datasets:
  - {name: otb, root: "${DATA}/OTB100"}
  - {name: got10k, root: "${DATA}/GOT-10k", split: val}
  - {name: lasot, root: "${DATA}/LaSOT"}
train:
  - &paper
    label: paper
    tracker: siamfcpp-googlenet
    shard_size: 32
    datasets:
      - {name: coco, root: "${DATA}/COCO"}
      - {name: vid, root: "${DATA}/ILSVRC2015"}
      - {name: got10k, root: "${DATA}/GOT-10k"}
      - {name: lasot, root: "${DATA}/LaSOT"}
  - {<<: *paper, label: own-boxes, boxes: tracker, datasets: [{name: got10k, root: "${DATA}/GOT-10k"}]}
attacks:
  - clean
  - {name: universal, label: universal, perturbation: paper}
  - {name: universal, label: own-boxes, perturbation: own-boxes}
