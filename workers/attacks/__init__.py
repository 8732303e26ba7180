"""Attacks, by the names that jobs use."""

from workers.attacks.base import Attack
from workers.registry import Registry

ATTACKS: Registry[Attack] = Registry(
    "attack",
    Attack,
    {
        "clean": "workers.attacks.clean:Clean",
        "iou": "workers.attacks.iou:IouAttack",
        "fgsm": "workers.attacks.gradient_sign:Fgsm",
        "bim": "workers.attacks.gradient_sign:Bim",
        "mosaic": "workers.attacks.mosaic:Mosaic",
        "noise": "workers.attacks.noise:MatchedNoise",
        "universal": "workers.attacks.universal:UniversalAttack",
    },
)
