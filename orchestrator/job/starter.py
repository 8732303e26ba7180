"""`init`: a job to start from, and the JSON Schema that lets an editor complete it."""

import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from orchestrator.datasets import DATASETS
from orchestrator.job.model import Outline, Training
from orchestrator.job.resources import Resources
from workers.attacks import ATTACKS
from workers.defences import DEFENCES
from workers.errors import file_errors
from workers.registry import Registry
from workers.trackers import TRACKERS

SCHEMA_NAME = "trackstress.schema.json"
STARTER = f"""\
# yaml-language-server: $schema={SCHEMA_NAME}
# `trackstress list` shows every name and setting. Paths are relative to this file.
store: results
trackers:
  - siamfcpp-tiny
  # - nanotrack-v3
datasets:
  - {{name: synthetic, count: 4, frames: 50}}
  # - {{name: otb, root: "${{DATA}}/OTB100", sequences: [Bolt2, Couple]}}
  # - {{name: video, root: clip.mp4, box: [120, 80, 40, 60]}}
attacks:
  - clean
  - iou
  - {{name: noise, like: iou}}
seeds: [0]
"""


def write_starter(path: Path) -> None:
    with file_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x") as file:
            file.write(STARTER)
        path.with_name(SCHEMA_NAME).write_text(json.dumps(job_schema(), indent=1))


def job_schema() -> dict[str, Any]:
    return _object(
        Outline,
        trackers=_entries(TRACKERS),
        datasets=_entries(DATASETS),
        attacks=_entries(ATTACKS),
        defences=_entries(DEFENCES),
        train={"type": "array", "items": _object(Training, datasets=_entries(DATASETS))},
        resources=_object(Resources),
    )


def _object(kind: Any, **properties: Any) -> dict[str, Any]:
    schema = TypeAdapter(kind).json_schema()
    return schema | {"properties": schema["properties"] | properties, "additionalProperties": False}


def _entries(registry: Registry[Any]) -> dict[str, Any]:
    own = {"type": "string", "pattern": ":"}
    options = [{"enum": list(registry.import_paths)}, own]
    options.append({"type": "object", "properties": {"name": own}, "required": ["name"]})
    for name in registry.import_paths:
        common = {"name": {"const": name}, "label": {"type": "string"}, "sweep": {"type": "object"}}
        options.append(_object(registry[name], **common) | {"required": ["name"]})
    return {"type": "array", "items": {"anyOf": options}}
