"""Datasets, by the names that jobs use."""

from orchestrator.datasets.base import Dataset
from workers.registry import Registry

DATASETS: Registry[Dataset] = Registry(
    "dataset",
    Dataset,
    {
        "otb": "orchestrator.datasets.otb:Otb",
        "folder": "orchestrator.datasets.folder:Folder",
        "synthetic": "orchestrator.datasets.synthetic:Synthetic",
    },
)
