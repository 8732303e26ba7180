import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from orchestrator import InputError, check, run
from orchestrator.job.loading import load_job
from orchestrator.job.starter import SCHEMA_NAME, job_schema, write_starter
from tests.helpers import shrunk, trackstress

JOBS = sorted(Path(__file__).parents[1].glob("jobs/*.yaml"))
SCHEMA = job_schema()


@pytest.mark.parametrize("path", JOBS, ids=lambda path: path.stem)
def test_a_job_loads_fits_the_schema_and_runs_on_tiny_data(
    path, ray_session, monkeypatch, tmp_path_factory
):
    for variable in ("OTB", "DATA", "WEIGHTS"):
        monkeypatch.setenv(variable, "/nowhere")
    loaded, job = load_job(path), yaml.safe_load(path.read_text())
    assert loaded.name == path.stem
    jsonschema.validate(job, SCHEMA)
    store = tmp_path_factory.getbasetemp() / "papers"  # shared, as the papers' jobs share theirs
    results = run(shrunk(job), store=store, workers=1)
    assert results.ok
    assert len(results.costs) >= len(loaded.trackers) * min(len(loaded.attacks), 3)


def test_the_starter_job_is_valid_and_its_cost_is_estimated(tmp_path):
    path = tmp_path / "job.yaml"
    assert trackstress("init", path).returncode == 0
    schema = json.loads((tmp_path / SCHEMA_NAME).read_text())
    jsonschema.validate(job := yaml.safe_load(path.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(job | {"attacks": [{"name": "iou", "rsm": 3}]}, schema)
    assert len(check(path).pending) == 12
    (line,) = [each for each in trackstress("check", path).stdout.splitlines() if "/ iou " in each]
    assert 2 <= int(line.split()[-2].replace(",", "")) / (4 * 49) <= 200
    with pytest.raises(InputError, match="File exists"):
        write_starter(path)
