# Universal attack paper, Figure 7: the size of the patch.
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
  - {<<: *paper, label: patch-32, patch_size: 32}
  - {<<: *paper, label: patch-16, patch_size: 16}
attacks:
  - clean
  - {name: universal, label: universal, perturbation: paper}
  - {name: universal, label: patch-32, perturbation: patch-32}
  - {name: universal, label: patch-16, perturbation: patch-16}
