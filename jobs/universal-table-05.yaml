# Universal attack paper, Table V: the number of iterations.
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
    snapshots: &kept [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192]
attacks:
  - clean
  - name: universal
    perturbation: paper
    sweep: {iteration: *kept}
