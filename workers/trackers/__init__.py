"""Trackers, by the names that jobs use."""

from workers.registry import Registry
from workers.trackers.base import TrackerModel

TRACKERS: Registry[TrackerModel] = Registry(
    "tracker",
    TrackerModel,
    {
        "dimp50": "workers.trackers.dimp.model:Dimp50",
        "nanotrack-v1": "workers.trackers.nanotrack:NanoTrackV1",
        "nanotrack-v2": "workers.trackers.nanotrack:NanoTrackV2",
        "nanotrack-v3": "workers.trackers.nanotrack:NanoTrackV3",
        "ocean": "workers.trackers.ocean:Ocean",
        "ocean-align": "workers.trackers.ocean:OceanAlign",
        "ostrack-256": "workers.trackers.ostrack:OSTrack256",
        "siamfcpp-alexnet": "workers.trackers.siamfcpp:SiamFcppAlexNet",
        "siamfcpp-googlenet": "workers.trackers.siamfcpp:SiamFcppGoogLeNet",
        "siamfcpp-shufflenet": "workers.trackers.siamfcpp:SiamFcppShuffleNet",
        "siamfcpp-tiny": "workers.trackers.siamfcpp_tiny:SiamFcppTiny",
        "siamrpn-alexnet": "workers.trackers.siamrpn:SiamRpnAlexNet",
        "siamrpn-alexnet-otb": "workers.trackers.siamrpn:SiamRpnAlexNetOtb",
        "siamrpnpp-resnet50": "workers.trackers.siamrpn:SiamRpnppResNet",
        "siamrpnpp-resnet50-lt": "workers.trackers.siamrpn:SiamRpnppResNetLongTerm",
        "siamrpnpp-resnet50-otb": "workers.trackers.siamrpn:SiamRpnppResNetOtb",
        "opencv-mil": "workers.trackers.foreign.model:OpenCvMil",
    },
    adapter="workers.trackers.foreign.model:Foreign",
)
