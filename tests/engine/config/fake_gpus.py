"""Stands in for NVIDIA's driver and the PCI bus."""

import platform

import pynvml

from tx_tui.engine.machine import gpus

CAPABILITIES = {
    "K80": (3, 7),
    "GTX 1080": (6, 1),
    "V100": (7, 0),
    "T4": (7, 5),
    "RTX 4090": (8, 9),
    "H100": (9, 0),
    "RTX 5090": (12, 0),
}


def plug_in(monkeypatch, folder, names, driver="580.65.06"):
    """With `driver=None` the cards are only on the bus."""

    def start():
        if not (names and driver):
            raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)

    # A chipset's bridge and another maker's display are no NVIDIA GPUs.
    devices = [("0x10de", "0x060400"), ("0x8086", "0x030000")]
    for slot, (vendor, kind) in enumerate(devices + [("0x10de", "0x030200")] * len(names)):
        (device := folder / f"pci/{slot}").mkdir(parents=True)
        (device / "vendor").write_text(f"{vendor}\n")
        (device / "class").write_text(f"{kind}\n")
    monkeypatch.setattr(gpus, "_PCI_DEVICES", folder / "pci")
    monkeypatch.setattr(gpus, "_AMD_COMPUTE_DEVICE", folder / "kfd")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(pynvml, "nvmlInit", start)
    monkeypatch.setattr(pynvml, "nvmlSystemGetDriverVersion", lambda: driver)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCount", lambda: len(names))
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", names.__getitem__)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetName", str)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCudaComputeCapability", CAPABILITIES.__getitem__)
