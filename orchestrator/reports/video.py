"""`render`: one unit replayed from its seed, beside clean tracking."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from orchestrator.planning.plan import Plan
from orchestrator.planning.units import Unit
from orchestrator.running.binding import Binder
from orchestrator.store import LABELS
from workers.attacks.base import FrameAttack
from workers.attacks.clean import Clean
from workers.boxes import Floats
from workers.device import local_device
from workers.errors import InputError, unknown
from workers.frames import Frame
from workers.oracles.base import Observation
from workers.replay import replay
from workers.runner import Task

FRAMES_PER_SECOND = 20
MAX_GIF_SIDE, MAX_GIF_FRAMES = 480, 1000  # of each half; a GIF is held in memory
COLOURS_BGR = {"real": (80, 220, 80), "fake": (0, 220, 255), "predicted": (60, 60, 255)}
TOLERANCE_PIXELS = 1e-3


def choose_unit(plan: Plan, wanted: Sequence[str | int | None]) -> Unit:
    """By its labels, sequence and seed. None is the job's first, or first attack but `clean`."""
    units = sorted(plan.units, key=lambda unit: isinstance(unit.attack.attack, Clean))
    for place, name in enumerate((*LABELS, "sequence", "seed")):
        values = [(*unit.labels, unit.clip.name, str(unit.seed))[place] for unit in units]
        value = next(iter(values), "") if wanted[place] is None else str(wanted[place])
        if value not in values:
            raise InputError(unknown(name, value, values))
        units = [unit for unit, own in zip(units, values, strict=True) if own == value]
    if units[0].key not in plan.done:
        raise InputError(
            f"{' / '.join(units[0].labels)} / {units[0].clip.name} is not done; run the job first"
        )
    return units[0]


def render_unit(plan: Plan, unit: Unit, out: Path, frames_folder: Path | None) -> None:
    if frames_folder and not isinstance(unit.attack.attack, FrameAttack):
        raise InputError(
            f"{unit.attack.label} works on the tracker's crops, so it has no frames to export"
        )
    if frames_folder and frames_folder.exists():
        raise InputError(f"{frames_folder}: exists already")
    stored = plan.store.read_unit(unit.key, [*"xywh", "run"])
    expected = np.column_stack([stored[name].to_numpy() for name in "xywh"])
    was_on_gpu = stored["run"][0]["device"].as_py().startswith("cuda")
    device = local_device(plan.job.resources.batch_size, wants_gpu=was_on_gpu)
    tracker = unit.tracker.model.build(unit.tracker.weights, device)
    task = Binder(plan.store).task(unit)
    clip = task.clip
    clean = replay(tracker, device, Task("", clip, Clean(), task.seed, task.protocol, task.defence))

    with _film(out, len(clip)) as write:

        def watch(index: int, frame: Frame, delivered: Frame, seen: Observation | None) -> None:
            box = np.array(seen.box if seen else [np.nan] * 4)
            if not np.allclose(box, expected[index], 0, TOLERANCE_PIXELS, equal_nan=True):
                raise InputError(
                    f"the replay leaves the stored track at frame {index}; it needs the kind of "
                    "hardware and the library versions that `runs` records"
                )
            real, fake = clip.truth_xywh[index], seen and seen.fake_box
            left = _annotated(frame, "clean", {"real": real, "predicted": clean.boxes_xywh[index]})
            boxes = {"real": real, **({"fake": np.array(fake)} if fake else {}), "predicted": box}
            write(np.hstack([left, _annotated(delivered, unit.attack.label, boxes)]))
            if frames_folder:
                frames_folder.mkdir(parents=True, exist_ok=True)
                (frames_folder / f"{index + 1:08d}.png").write_bytes(
                    cv2.imencode(".png", delivered)[1].data
                )

        replay(tracker, device, task, watch)
    if frames_folder:
        np.savetxt(frames_folder / "groundtruth.txt", clip.truth_xywh, "%.17g", ",")


def _annotated(frame: Frame, title: str, boxes: Mapping[str, Floats]) -> Frame:
    picture, scale = frame.copy(), max(1, frame.shape[1] / 480)
    for box, colour in ((box, COLOURS_BGR[name]) for name, box in boxes.items()):
        if np.isfinite(box).all():
            cv2.rectangle(picture, np.rint(box).astype(int).tolist(), colour, round(1.5 * scale))
    picture[: round(20 * scale)] //= 3
    left = 6 * scale
    for text, colour in [(title, (255, 255, 255)), *((name, COLOURS_BGR[name]) for name in boxes)]:
        font = cv2.FONT_HERSHEY_SIMPLEX, 0.42 * scale
        cv2.putText(picture, text, (round(left), round(14 * scale)), *font, colour, 1, cv2.LINE_AA)
        left += cv2.getTextSize(text, *font, 1)[0][0] + 10 * scale
    return picture


@contextmanager
def _film(out: Path, length: int) -> Iterator[Callable[[Frame], None]]:
    """The file appears only if the block ends well."""
    is_gif = out.suffix.lower() == ".gif"
    if not (is_gif or out.suffix.lower() == ".mp4"):
        raise InputError(f"{out}: the name must end in .gif or .mp4")
    if is_gif and length > MAX_GIF_FRAMES:
        raise InputError(f"{out}: a GIF may have {MAX_GIF_FRAMES} frames, not {length}; use .mp4")
    out.parent.mkdir(parents=True, exist_ok=True)
    draft, video = out.with_name(f".draft-{out.name}"), cv2.VideoWriter()
    pictures: list[PIL.Image.Image] = []

    def write(picture_bgr: Frame) -> None:
        size = picture_bgr.shape[1], picture_bgr.shape[0]
        if is_gif:
            picture = PIL.Image.fromarray(picture_bgr[:, :, ::-1])
            picture.thumbnail((2 * MAX_GIF_SIDE, MAX_GIF_SIDE))
            pictures.append(picture.quantize(method=PIL.Image.Quantize.FASTOCTREE))
        elif video.isOpened() or video.open(
            str(draft), video.fourcc(*"mp4v"), FRAMES_PER_SECOND, size
        ):
            video.write(picture_bgr)
        else:
            raise InputError(f"{out}: cannot be written")

    try:
        yield write
        video.release()
        if is_gif:
            pictures[0].save(
                draft, append_images=pictures[1:], duration=1000 // FRAMES_PER_SECOND, loop=0
            )
        draft.replace(out)
    finally:
        video.release()
        draft.unlink(missing_ok=True)
