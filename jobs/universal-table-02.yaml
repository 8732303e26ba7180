# Universal attack paper, Table II: the VOT benchmarks.
# DATA holds the datasets, and WEIGHTS the authors' checkpoints (`trackstress list` says where).
store: ../results/universal
trackers:
  - {name: siamfcpp-googlenet, weights: "${WEIGHTS}/siamfcpp-googlenet.pkl"}
datasets:
  - {name: vot2016, root: "${DATA}/VOT2016"}
  - {name: vot2018, root: "${DATA}/VOT2018"}
  - {name: vot2019, root: "${DATA}/VOT2019"}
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
