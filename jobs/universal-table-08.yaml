# Universal attack paper, Table VIII: the template or the search crop alone.
# DATA holds the datasets, and WEIGHTS the authors' checkpoints (`trackstress list` says where).
store: ../results/universal
trackers:
  - {name: siamfcpp-googlenet, weights: "${WEIGHTS}/siamfcpp-googlenet.pkl"}
datasets:
  - {name: got10k, root: "${DATA}/GOT-10k", split: val}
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
  - {name: universal, label: template-only, perturbation: paper, apply: template}
  - {name: universal, label: search-only, perturbation: paper, apply: search}
