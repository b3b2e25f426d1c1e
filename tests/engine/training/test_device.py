import sys

import pynvml
import pytest
import torch
from msgspec.structs import replace

from tests.engine.config.fake_gpus import CAPABILITIES, plug_in
from tx_tui.corpora.errors import UserError
from tx_tui.engine.config.fine_tuning import continuing
from tx_tui.engine.config.presets import preset_config
from tx_tui.engine.machine import gpus, system
from tx_tui.engine.training.device import Hardware, choose_hardware, gpu_problem, hardware_for
from tx_tui.tui.cli.main import run as command_line

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def install(names, driver="580.65.06", cuda="13.0", starts=True, kernels=CUDA_13):
        plug_in(monkeypatch, tmp_path, names, driver)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        for name, function in {
            "is_available": lambda: starts and bool(names),
            "device_count": lambda: len(names),
            "get_arch_list": lambda: kernels,
            "get_device_name": names.__getitem__,
            "get_device_capability": lambda card: CAPABILITIES[
                names[card if isinstance(card, int) else card.index]
            ],
        }.items():
            monkeypatch.setattr(torch.cuda, name, function)

    return install


@pytest.mark.parametrize(
    ("card", "state", "cause", "cure"),
    [
        ("V100", {}, "no kernels for the V100 (compute capability 7.0)", "/whl/cu126"),
        ("K80", {}, "no kernels for the K80", "No build"),
        ("T4", {"driver": "550.54.15", "starts": False}, "driver 550 is too old", "+cu126"),
        ("T4", {"driver": "470.256.02", "starts": False}, "too old", "Update the driver to 580"),
        ("V100", {"driver": "470.256.02", "starts": False}, "too old", "Update the driver to 525"),
        ("RTX 5090", {"driver": "570.86", "starts": False}, "too old", "Update the driver to 580"),
        ("RTX 5090", {"cuda": "12.6", "kernels": ["sm_90a"]}, "no kernels", "+cu130"),
        ("H100", {"cuda": None, "starts": False}, "built without CUDA", "+cu130"),
        ("H100", {"driver": None, "starts": False}, "driver doesn't answer", "nvidia-smi"),
        ("H100", {"starts": False}, "CUDA doesn't start", "torch.cuda.init()"),
    ],
)
def test_an_unusable_gpu_is_named_with_its_cure(machine, capsys, card, state, cause, cure):
    machine([card], **state)
    line = gpu_problem()
    assert cause in line and cure in line and "\n" not in line
    assert choose_hardware("auto").name == "cpu"
    with pytest.raises(UserError) as refusal:
        choose_hardware("cuda")
    assert str(refusal.value) == line
    assert command_line(["doctor"]) == 0
    assert line in capsys.readouterr().out


def test_a_hidden_gpu_and_an_amd_gpu_are_named(machine, monkeypatch, tmp_path):
    machine(names := ["H100"], starts=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "unset CUDA_VISIBLE_DEVICES" in gpu_problem()
    names.clear()
    monkeypatch.setattr(gpus, "_PCI_DEVICES", tmp_path / "none")
    assert gpu_problem() is None
    (tmp_path / "kfd").touch()
    assert "+rocm" in gpu_problem()


@pytest.mark.parametrize(
    ("card", "kernels"), [("RTX 4090", CUDA_13), ("RTX 5090", ["sm_90", "compute_90"])]
)
def test_a_card_runs_the_kernels_of_an_earlier_one(machine, card, kernels):
    machine([card], kernels=kernels)
    assert gpu_problem() is None and choose_hardware("auto").name == "cuda:0"


def test_auto_passes_over_a_card_without_kernels(machine):
    machine(["GTX 1080", "T4"])
    assert choose_hardware("auto") == Hardware(torch.device("cuda:1"), "fp16")
    assert "GTX 1080" in gpu_problem()
    with pytest.raises(UserError, match="no kernels for the GTX 1080"):
        choose_hardware("cuda:0")


def test_two_amd_cards_without_amdsmi_give_the_first(machine, monkeypatch):
    def missing(_):
        raise ModuleNotFoundError("amdsmi does not seem to be installed")

    machine(["H100", "H100"], cuda=None, kernels=["gfx90a"])
    card = type("Card", (), {"total_memory": 100})
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    monkeypatch.setattr(torch.cuda, "device_memory_used", missing)
    assert choose_hardware("auto").name == "cuda:0" and gpu_problem() is None


@pytest.mark.parametrize(("native", "precision"), [(True, "bf16"), (False, "fp32")])
def test_without_a_card_auto_is_the_cpu(machine, monkeypatch, native, precision):
    machine([])
    monkeypatch.setattr(system, "has_native_bf16", lambda: native)
    assert choose_hardware("auto") == Hardware(torch.device("cpu"), precision)
    with pytest.raises(UserError, match="no CUDA device"):
        choose_hardware("cuda")


@pytest.mark.parametrize(("cores", "asked", "set_to"), [(4, "", [4]), (64, "", []), (4, "32", [])])
def test_threads_fit_the_quota_unless_the_user_chose(monkeypatch, cores, asked, set_to):
    calls = []
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    if not asked:
        monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(system, "usable_cores", lambda: cores)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 32)
    monkeypatch.setattr(torch, "set_num_threads", calls.append)
    choose_hardware("cpu").activate()
    assert calls == set_to


def test_the_table_of_builds_agrees_with_torch():
    if not torch.__version__.startswith(gpus.TORCH_VERSION):
        pytest.skip("the table is that of the locked torch")
    for processor, builds in gpus._KERNELS.items():
        for build, kernels in builds.items():
            theirs = torch.cuda.PYTORCH_RELEASES_CODE_CC[f"{build[2:4]}.{build[4:]}"]
            assert set(kernels) == theirs[processor]


def test_the_rule_for_kernels_agrees_with_torch():
    if not (theirs := getattr(torch.cuda, "DEVICE_REQUIREMENT", None)):
        pytest.skip("this torch has no such table")
    for kernel, cards in theirs.items():
        assert [card for card in theirs if gpus.has_kernels(card, [kernel])] == [
            card for card in theirs if card in cards
        ]


def test_a_forbidden_card_hides_no_other(machine, monkeypatch):
    def handle(index):
        if index == 0:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NO_PERMISSION)
        return "H100"

    machine(["T4", "H100"])
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", handle)
    assert list(system._gpus.__wrapped__().values()) == ["H100"]
    assert [card.name for card in gpus.nvidia_cards()] == ["H100"]


def test_a_pretrained_model_gets_fp16_only_when_asked(machine):
    machine(["T4"])
    own = preset_config("translate")
    tuned = continuing(own, "hf:some/t5", None)
    configs = own, tuned, replace(tuned, precision="fp16")
    assert [hardware_for(one, "auto").precision for one in configs] == ["fp16", "fp32", "fp16"]


@pytest.mark.parametrize("callers", ["highest", "medium"])
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_tf32_is_off_in_fp32_and_the_caller_keeps_its_own(monkeypatch, precision, callers):
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    monkeypatch.setattr(Hardware, "reclaim", lambda _: None)
    interval = sys.getswitchinterval()
    torch.set_float32_matmul_precision(callers)
    try:
        with Hardware(torch.device("cuda:0"), precision).activated():
            assert torch.backends.cuda.matmul.allow_tf32 == (precision != "fp32")
            assert torch.backends.cudnn.allow_tf32 == (precision != "fp32")
        assert torch.get_float32_matmul_precision() == callers
        assert torch.backends.cudnn.allow_tf32 and sys.getswitchinterval() == interval
    finally:
        torch.set_float32_matmul_precision("highest")
