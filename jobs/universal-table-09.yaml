# Universal attack paper, Table IX: each term of the loss alone.
# DATA holds the datasets, and WEIGHTS the authors' checkpoints (`trackstress list` says where).
store: ../results/universal
trackers:
  - {name: siamfcpp-googlenet, weights: "${WEIGHTS}/siamfcpp-googlenet.pkl"}
datasets:
  - {name: got10k, root: "${DATA}/GOT-10k", split: val}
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
  - {<<: *paper, label: class, quality_weight: 0, box_weight: 0}
  - {<<: *paper, label: quality, class_weight: 0, box_weight: 0}
  - {<<: *paper, label: box, class_weight: 0, quality_weight: 0}
attacks:
  - clean
  - {name: universal, label: universal, perturbation: paper}
  - {name: universal, label: class-loss, perturbation: class}
  - {name: universal, label: quality-loss, perturbation: quality}
  - {name: universal, label: box-loss, perturbation: box}
