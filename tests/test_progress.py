from orchestrator import check
from orchestrator.running.progress import Meter, Progress


def test_the_time_left_weighs_each_attacks_frames_by_its_queries(job, monkeypatch, capsys):
    monkeypatch.setattr(Meter, "elapsed", 60)
    units = check(job | {"attacks": ["iou", "clean"]}).pending
    progress = Progress(units)
    progress.show()
    progress.finish(next(iter(units)), queries=54)
    progress.show()
    # 60 evaluations took a minute. The other clip needs 60 more, and the two clean runs 12.
    assert capsys.readouterr().err == "6/24 frames, 1/4 units, 1 queries/s, 01:12 left\n"
